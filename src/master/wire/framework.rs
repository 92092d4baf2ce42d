//! What a framework says of itself.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::{Amounts, Id, Labels, List, Quotable, messages};

messages! {
    Subscribe {
        framework_info: Info, suppressed_roles: List<String>,
        offer_constraints: Option<OfferConstraints>,
    }
    Info {
        user: String, name: String, id: Option<Id>, failover_timeout: Option<Quotable<f64>>,
        checkpoint: Option<Quotable<bool>>, role: Option<String>, roles: List<String>,
        hostname: Option<String>, principal: Option<String>, webui_url: Option<String>,
        capabilities: List<Capability>, labels: Option<Labels>,
        offer_filters: Option<BTreeMap<String, OfferFilters>>,
    }
    Capability { r#type: Option<String> }
    OfferFilters { min_allocatable_resources: Option<Minimums> }
    Minimums { quantities: List<Minimum> }
    Minimum { quantities: Amounts }

    OfferConstraints { role_constraints: Option<BTreeMap<String, RoleConstraints>> }
    RoleConstraints { groups: List<Group> }
    Group { attribute_constraints: List<AttributeConstraint> }
    AttributeConstraint { selector: Selector, predicate: Predicate }
    Selector { pseudoattribute_type: Option<String>, attribute_name: Option<String> }
    Predicate {
        exists: Option<IgnoredAny>, not_exists: Option<IgnoredAny>,
        text_equals: Option<Text>, text_not_equals: Option<Text>,
        text_matches: Option<Pattern>, text_not_matches: Option<Pattern>,
    }
    Text { value: String }
    Pattern { regex: String }
}

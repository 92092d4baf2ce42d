//! What all views have in common: a query comes in, and a reply goes out.

use hyper::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::reply::{self, Rejection, Reply};
use crate::master::wire::convert::MESOS_VERSION;
use crate::master::wire::encoding::{Encoding, as_json, to_json};
use crate::master::wire::operator::VersionInfo;

pub(crate) type Shown = Result<Reply, Rejection>;
/// Takes the request's query string. It may pass over the whole cluster.
pub(crate) type View = fn(&Context, &Leader, &str) -> Shown;

pub(crate) fn read_query<Query: DeserializeOwned>(query: &str) -> Result<Query, String> {
    serde_urlencoded::from_str(query).map_err(|error| format!("the query is malformed: {error}"))
}

pub(crate) fn not_registered(what: &str, name: &str) -> Rejection {
    let cause = format!("{what} {name:?} is not registered");
    Rejection::new(StatusCode::NOT_FOUND, cause)
}

pub(super) fn json(context: &Context, body: &impl Serialize) -> Reply {
    reply::whole(&context.queues, Encoding::Json.media_type(), to_json(body))
}

pub(crate) fn version_info() -> VersionInfo {
    VersionInfo {
        version: MESOS_VERSION.into(),
        apportion_version: Some(env!("CARGO_PKG_VERSION").into()),
    }
}

pub(crate) fn version(context: &Context) -> Reply {
    json(context, &as_json(&version_info()))
}

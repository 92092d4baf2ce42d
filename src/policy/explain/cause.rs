//! The one reason that a request's last turn recorded, with the names of whoever is in its way.

use super::OneRequest;
use crate::policy::Reason;
use crate::policy::placement::Room;
use crate::policy::requests::Blocked;
use crate::policy::views::AgentView;

/// A shortage of room is described by the best of this many agents of each kind.
const MOST_EXAMPLES: usize = 16;

impl OneRequest<'_> {
    /// `None` if no round has failed to serve it. It reads every agent only if none could hold a copy.
    pub(crate) fn cause(&self) -> Option<Reason> {
        let turn = &self.turn;
        if turn.entry.waiting() == 0 {
            return None;
        }
        let blocked = self.diagnosis.requests.recorded_reason(turn)?;
        let views = turn.draft.views;
        let could_hold = |view: &&AgentView| turn.could_hold_a_copy(view);
        let mut large_enough = views.iter().filter(could_hold).peekable();
        if large_enough.peek().is_none() {
            return self.nearest_reason(views.iter().filter(|view| view.is_registered()));
        }
        match blocked {
            Blocked::Victims if !self.victims.is_empty() => return Some(self.evicting()),
            Blocked::Quota(bound) if let Some(reason) = self.quota_cause(bound) => {
                return Some(reason);
            }
            _ => {}
        }
        let sites = turn
            .earmarks
            .iter()
            .flat_map(|earmark| earmark.sites.keys());
        let is_kept_from_it =
            |view: &&AgentView| turn.may_use(view) && turn.fits_a_copy(&Room::free_on(view));
        let earmarked = sites.map(|&agent| &views[agent]).filter(is_kept_from_it);
        let own_sites = turn
            .earmarks
            .of(turn.id())
            .flat_map(|earmark| earmark.sites.keys());
        let own = own_sites.map(|&agent| &views[agent]).take(MOST_EXAMPLES);
        self.nearest_reason(
            own.chain(earmarked.take(MOST_EXAMPLES))
                .chain(large_enough.take(MOST_EXAMPLES)),
        )
    }

    /// A gang that lacks room only because some is earmarked is told of the earmark.
    fn nearest_reason<'v>(&self, agents: impl Iterator<Item = &'v AgentView>) -> Option<Reason> {
        let reasons = agents.filter_map(|view| self.obstacle(view));
        reasons.min_by_key(|reason| (!matches!(reason, Reason::Earmarked { .. }), reason.rank()))
    }
}

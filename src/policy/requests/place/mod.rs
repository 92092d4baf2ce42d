//! The one function that places copies.
//!
//! Its caller gives a **quote** for one more copy on an agent: the room that the copy would be cut
//! from, who would have to go, and a cost. Starting quotes free room, evicting quotes the room after
//! some victims, and saving up quotes the room once some tasks have ended. All that ties a gang's
//! copies together is here, in three steps from the outside in:
//!
//! | Module | Chooses |
//! |---|---|
//! | [`domains`] | The level and the domain, for `same` and `near` |
//! | [`parts`] | How the parts share its agents |
//! | [`copies`] | The agents for the copies of one part |

mod copies;
mod domains;
mod parts;

use std::rc::Rc;

use self::domains::Order;
use super::part::Part;
use super::trial::Trial;
use super::turn::Turn;
use super::victims::Victim;
use crate::agent::AgentIndex;
use crate::policy::placement::Room;

pub(super) struct Quote<Cost> {
    pub(super) cost: Cost,
    /// A copy fits in this.
    pub(super) room: Room,
    /// Where a part of a GPU should go.
    pub(super) device: Option<u8>,
    pub(super) victims: Vec<Rc<Victim>>,
}

impl<Cost> Quote<Cost> {
    /// `None` if no copy fits in `room`.
    pub(super) fn of_room(part: Part<'_>, room: Room, cost: Cost) -> Option<Self> {
        part.fits(&room).then_some(Self {
            cost,
            room,
            device: None,
            victims: Vec::new(),
        })
    }
}

/// Gives quotes. It may change the trial while it works, but leaves it as it was.
pub(super) trait Quoter<Cost>:
    FnMut(Part<'_>, &mut Trial, AgentIndex) -> Option<Quote<Cost>>
{
}

impl<Cost, F: FnMut(Part<'_>, &mut Trial, AgentIndex) -> Option<Quote<Cost>>> Quoter<Cost> for F {}

/// A trial with all the copies that the request needs at once, and the cost of the dearest.
pub(super) struct Placement<Cost> {
    pub(super) trial: Trial,
    pub(super) cost: Cost,
}

/// How near a placement came.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shortfall {
    /// How many copies fit together.
    pub(crate) fits: u32,
    /// The part that was left short.
    pub(crate) part: u8,
}

pub(super) type Outcome<Cost> = Result<Placement<Cost>, Shortfall>;

/// Places the copies that a request needs at once, on top of `base`, each where it costs least. Of
/// equal agents, and of equal domains, the first in `agents` wins.
pub(super) fn place<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    base: &Trial,
    quote: impl Quoter<Cost>,
) -> Outcome<Cost> {
    place_in_order(turn, agents, Order::Cheapest, base, quote)
}

/// As [`place`], in what is free now. Of the domains that fit, it takes the one that is left with least.
pub(super) fn place_tightly<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    quote: impl Quoter<Cost>,
) -> Outcome<Cost> {
    place_in_order(turn, agents, Order::Tightest, &Trial::default(), quote)
}

/// Whether one part's copies fit on these agents, in whatever domains.
pub(super) fn fits_alone<Cost: Ord + Copy>(
    part: Part<'_>,
    agents: &[AgentIndex],
    mut quote: impl Quoter<Cost>,
) -> bool {
    let mut progress = copies::Progress {
        trial: Trial::default(),
        dearest: None,
        placed: 0,
    };
    progress.fill(part, agents, &mut quote)
}

#[inline]
fn place_in_order<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    order: Order,
    base: &Trial,
    mut quote: impl Quoter<Cost>,
) -> Outcome<Cost> {
    let mut attempt = |agents: &[AgentIndex]| parts::place(turn, agents, base, &mut quote);
    match turn.has_domains() {
        true => domains::choose(turn, agents, order, attempt),
        false => attempt(agents),
    }
}

/// Calls `attempt` with a limit on the agents to look at, and again with higher ones until it is done.
/// So a search that soon finds what it needs does not cost the cluster. Only all agents show which domain is best.
pub(super) fn widening<Done>(
    turn: &Turn<'_>,
    first_limit: usize,
    attempt: impl FnMut(usize) -> Option<Done>,
) -> Done {
    let first_limit = if turn.has_domains() {
        usize::MAX
    } else {
        first_limit
    };
    let mut limits =
        std::iter::successors(Some(first_limit), |limit| Some(limit.saturating_mul(16)));
    limits.find_map(attempt).expect("the limits never end")
}

/// How near it would come if every agent were idle, unless it would fit. Also returns how many agents it read.
pub(super) fn shortfall_when_idle(turn: &Turn<'_>) -> (Option<Shortfall>, usize) {
    let turn = &turn.at_any_level();
    let views = turn.draft.views;
    widening(turn, turn.at_once() as usize, |limit| {
        let agents = turn
            .candidates()
            .filter(|&agent| turn.could_hold_a_copy(&views[agent]));
        let agents: Vec<AgentIndex> = agents.take(limit).collect();
        let quote = |part: Part<'_>, trial: &mut Trial, agent| {
            let room = trial.left_of(agent, Room::all_of(&views[agent]));
            Quote::of_room(part, room, ()).filter(|_| part.shape.suits(&views[agent]))
        };
        match place(turn, &agents, &Trial::default(), quote) {
            Ok(_) => Some((None, agents.len())),
            Err(shortfall) if agents.len() < limit => Some((Some(shortfall), views.len())),
            Err(_) => None,
        }
    })
}

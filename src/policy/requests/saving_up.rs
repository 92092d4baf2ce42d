//! Saving up: choosing the agents that are nearest to fitting a request that has waited long.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::asker::Asker;
use super::earmarks::{Earmark, Earmarks, Purpose, Site};
use super::gangs::{Groups, attribute};
use crate::agent::AgentIndex;
use crate::policy::draft::Draft;
use crate::policy::placement::{Placer, Room};
use crate::policy::views::AgentView;

/// Earmarks for saving up may together want one part in this many of the cluster.
const PARTS: i128 = 10;

/// Whether quota would let the request have what it saves.
pub(super) fn is_within_quota(asker: &Asker<'_>, earmarks: &Earmarks, draft: &Draft<'_>) -> bool {
    let (allowances, account) = (&draft.allowances, asker.member.account);
    let plain = asker.shape.plain().times(asker.at_once());
    let own = earmarks.get(asker.id()).filter(|own| own.is_saving_up());
    let saved_by_others =
        |name: &str| earmarks.saved().get(name) - own.map_or(0, |own| own.plain.get(name));
    // While some headroom is lent out, whatever comes free goes to make it up.
    let could_be_spare = |(name, millis)| {
        allowances.spare(name).is_none_or(|spare| {
            spare >= 0 && millis + saved_by_others(name) <= allowances.spare_when_idle(name)
        })
    };
    allowances.check(account, &plain, true).is_ok()
        && (asker.request().is_preemptible()
            || plain
                .less(&allowances.unmet(account, u8::MAX))
                .iter()
                .all(could_be_spare))
}

/// How many copies the request may save up for, beside the earmarks that there are.
pub(super) fn affordable(asker: &Asker<'_>, earmarks: &Earmarks, draft: &Draft<'_>) -> u32 {
    let (saved, plain) = (earmarks.saved(), asker.shape.plain());
    let each = plain.iter().map(|(name, millis)| {
        (draft.books.total().get(name) / PARTS - saved.get(name)).max(0) / millis
    });
    let within = each.min().map_or(asker.at_once(), |copies| {
        copies.min(asker.waiting.into()) as u32
    });
    match within >= asker.at_once() {
        true => within,
        false if saved.is_empty() => asker.at_once(),
        false => 0,
    }
}

/// Open offers count as free, since no more are made out of what is earmarked.
fn distance(asker: &Asker<'_>, agent: &AgentView, room: &Room, copies: u32) -> u64 {
    let mut room = room.clone();
    agent
        .open_offers()
        .for_each(|offer| room.give_back(&Room::of_offer(offer)));
    asker.shape.distance(&room, &asker.member.role, copies)
}

fn could_hold(asker: &Asker<'_>, agent: &AgentView, earmarks: &Earmarks, draft: &Draft<'_>) -> u32 {
    let is_available =
        asker.may_use(agent, draft.now) && !earmarks.on(agent.index).any(Earmark::is_saving_up);
    if is_available {
        asker
            .shape
            .copies_in(&Room::all_of(agent), &asker.member.role)
    } else {
        0
    }
}

/// The copies are cut from the whole agent, but on the GPUs that are nearest to being free.
fn site(asker: &Asker<'_>, agent: &AgentView, copies: u32) -> Site {
    let (mut all, free) = (Room::all_of(agent), Room::with_open_offers(agent));
    let mut site = Site::on(agent);
    site.copies
        .extend((0..copies).map_while(|_| asker.shape.carve(&mut all, &asker.member.role, None)));
    site.copies
        .iter_mut()
        .for_each(|copy| copy.gpus.move_to_emptiest(&free.gpus));
    site
}

/// The nearest places for up to `most` copies. `None` unless it finds some, and for a gang all.
/// This is a pass over the cluster.
pub(super) fn nearest(
    asker: &Asker<'_>,
    most: u32,
    earmarks: &Earmarks,
    placer: &Placer,
    draft: &Draft<'_>,
) -> Option<BTreeMap<AgentIndex, Site>> {
    let next_copy = |view: &AgentView, capacity, placed: u32| {
        let room = asker.room(view.index, earmarks, draft);
        let added =
            || distance(asker, view, &room, placed + 1) - distance(asker, view, &room, placed);
        (placed < capacity)
            .then(|| Reverse((added(), placer.tie(view.index), view.index, capacity)))
    };
    let first = |view| {
        Some(could_hold(asker, view, earmarks, draft))
            .filter(|&capacity| capacity > 0)
            .and_then(|capacity| next_copy(view, capacity, 0))
    };
    let (mut heap, mut groups): (BinaryHeap<_>, _) = (
        draft.views.iter().filter_map(first).collect(),
        Groups::default(),
    );
    while let Some(Reverse((_, _, agent, capacity))) = heap.pop() {
        let view = &draft.views[agent];
        let Some(group) = groups
            .of(asker.request(), view)
            .filter(|group| group.admits(asker.request(), view))
        else {
            continue;
        };
        let placed = group.copies_on(agent) + 1;
        group.raise(asker.request(), view, placed);
        if group.copies >= most {
            break;
        }
        heap.extend(next_copy(view, capacity, placed));
    }
    let group = groups
        .best(most)
        .filter(|group| group.copies >= asker.at_once())?;
    Some(
        group
            .agents
            .iter()
            .map(|&(agent, copies)| (agent, site(asker, &draft.views[agent], copies)))
            .collect(),
    )
}

/// The earmark with some sites moved to those of the `changed` agents that have come nearer, if any has.
///
/// It moves only to an agent where nothing has been launched since it was first made. So it never
/// waits for a task that is younger than itself, and is complete within the length of the longest.
pub(super) fn moved(
    asker: &Asker<'_>,
    earmark: &Earmark,
    changed: &[AgentIndex],
    earmarks: &Earmarks,
    draft: &Draft<'_>,
) -> Option<Earmark> {
    let (Purpose::SavingUp { round, .. }, request) = (&earmark.purpose, asker.request()) else {
        return None;
    };
    let mut sites: Option<BTreeMap<AgentIndex, Site>> = None;
    let mut farthest = None;
    for view in changed
        .iter()
        .map(|&agent| &draft.views[agent])
        .filter(|view| view.launched_after < *round)
    {
        let current = sites.as_ref().unwrap_or(&earmark.sites);
        let away = |view: &AgentView, copies| {
            distance(
                asker,
                view,
                &asker.room(view.index, earmarks, draft),
                copies,
            )
        };
        let distances = current.iter().map(|(&agent, site)| {
            (
                away(&draft.views[agent], site.copies.len() as u32),
                agent,
                site.copies.len() as u32,
            )
        });
        let (far, from, copies) =
            *farthest.get_or_insert_with(|| distances.max().unwrap_or_default());
        if away(view, copies) >= far
            || could_hold(asker, view, earmarks, draft) < copies
            || current.contains_key(&view.index)
        {
            continue;
        }
        let value_of = |agent: AgentIndex, name: &str| attribute(&draft.views[agent], name);
        let stays_same = request
            .same
            .as_ref()
            .is_none_or(|name| attribute(view, name) == value_of(from, name));
        let is_unique = |name: &str, value| {
            current
                .keys()
                .all(|&other| other == from || value_of(other, name).as_ref() != Some(&value))
        };
        let stays_apart = request
            .apart
            .as_ref()
            .is_none_or(|name| attribute(view, name).is_some_and(|value| is_unique(name, value)));
        if stays_same && stays_apart {
            let sites = sites.get_or_insert_with(|| earmark.sites.clone());
            sites.remove(&from);
            sites.insert(view.index, site(asker, view, copies));
            farthest = None;
        }
    }
    sites.map(|sites| Earmark::new(earmark.terms.clone(), earmark.purpose.clone(), sites))
}

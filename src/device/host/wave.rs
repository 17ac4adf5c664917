//! Which lanes of a wave go next.
//!
//! A mask says so exactly. Without one, a GPU lets the lanes that are furthest behind catch up, and
//! so does this: by each lane's place in the source, where a lane that has begun a loop's next round
//! waits at the end of that loop.

use std::cmp::Ordering;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::source::{Path, SourceMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(dead_code, reason = "kernels make most of these")]
pub enum Operation {
    Barrier,
    GridBarrier,
    SyncWave,
    Shuffle,
    Vote,
    Match,
    /// The kernel asks for a tile with more threads than a wave has.
    WideTile,
    /// A volatile access, which the lanes make in lockstep.
    Step,
    /// The thread seems to be waiting for another, or has had a long turn.
    Spin,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Barrier | Self::GridBarrier => "barrier",
            Self::SyncWave => "wave sync",
            Self::Shuffle => "shuffle",
            Self::Vote | Self::Match => "vote",
            Self::WideTile | Self::Step | Self::Spin => "wait",
        }
    }
}

/// What a thread stops for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub value: u64,
    /// The lanes that must take part, or 0 for whichever arrive.
    pub mask: u64,
    /// The address that the call returns to.
    pub caller: usize,
    /// The lane that a shuffle reads.
    pub source: u32,
    /// Tells apart the operations of one macro, by their order in it.
    pub site: u32,
    pub operation: Operation,
}

impl Wait {
    pub fn new(operation: Operation, caller: usize) -> Self {
        Self { value: 0, mask: 0, caller, source: 0, site: 0, operation }
    }

    #[inline(always)]
    pub fn point(&self) -> Point {
        Point { caller: self.caller, site: self.site }
    }

    #[inline(always)]
    pub fn is_barrier(&self) -> bool {
        matches!(self.operation, Operation::Barrier | Operation::GridBarrier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    caller: usize,
    site: u32,
}

/// A thread that is stopped.
#[derive(Clone, Copy)]
pub struct Lane {
    pub wait: Wait,
    /// Where it stopped before, until it has waited for any loop that it went round since.
    pub came_from: Option<Point>,
}

pub struct Group {
    pub lanes: u64,
    /// The lanes that the mask names and that will never come.
    pub missing: u64,
}

/// The indexes of the bits that are set.
pub fn members(mut set: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lane
    })
}

pub fn set_of(lanes: &[Option<Lane>], is_member: impl Fn(&Lane) -> bool) -> u64 {
    let bit = |(index, lane): (usize, &Option<Lane>)| {
        u64::from(lane.as_ref().is_some_and(&is_member)) << index
    };
    lanes.iter().enumerate().map(bit).sum()
}

/// Lanes that have come the same way to the same place.
struct Party {
    lanes: u64,
    wait: Wait,
    path: Rc<Path>,
    /// The end of the loop that they went round, which is where they count as being.
    held_at: Option<Rc<Path>>,
}

impl Party {
    fn place(&self) -> &Path {
        self.held_at.as_ref().unwrap_or(&self.path)
    }
}

/// Within a statement, the operations of one macro are numbered, and others are in the order of their code.
fn order(own: (&Path, Point), other: (&Path, Point)) -> Ordering {
    let within_statement = || {
        if own.0 == other.0 && own.1.site != other.1.site {
            own.1.site.cmp(&other.1.site)
        } else if own.0 == other.0 && own.1.site != 0 {
            Ordering::Equal
        } else {
            own.1.caller.cmp(&other.1.caller)
        }
    };
    own.0.order(other.0).then_with(within_statement)
}

/// Chooses lanes, and remembers what it has looked up in the source to do so.
pub struct Chooser<'a> {
    sources: &'a SourceMap,
    paths: FxHashMap<usize, Rc<Path>>,
    loop_ends: FxHashMap<(Point, Point), Option<Rc<Path>>>,
}

impl<'a> Chooser<'a> {
    pub fn new(sources: &'a SourceMap) -> Self {
        Self { sources, paths: FxHashMap::default(), loop_ends: FxHashMap::default() }
    }

    fn path(&mut self, caller: usize) -> Rc<Path> {
        Rc::clone(self.paths.entry(caller).or_insert_with(|| self.sources.path(caller).into()))
    }

    /// Whether both are one place in the program. The compiler may have made several copies of it.
    #[inline(always)]
    pub fn is_same_place(&mut self, own: Point, other: Point) -> bool {
        own.site == other.site
            && (own.caller == other.caller || self.path(own.caller) == self.path(other.caller))
    }

    /// The end of the loop that a lane went round between these points, if it went back at all.
    fn loop_end(&mut self, from: Point, to: Point) -> Option<Rc<Path>> {
        if let Some(known) = self.loop_ends.get(&(from, to)) {
            return known.clone();
        }
        let (start, end) = (self.path(from.caller), self.path(to.caller));
        let went_back = order((&end, to), (&start, from)).is_le();
        let found = went_back.then(|| self.sources.loop_end(&start, &end)).flatten().map(Rc::new);
        self.loop_ends.insert((from, to), found.clone());
        found
    }

    /// The lanes to release, unless all that have not finished are at a barrier or wait for a spinning
    /// lane. With `is_stuck`, nothing else in the grid can run, so no lane waits for those that spin.
    pub fn next_group(&mut self, lanes: &mut [Option<Lane>], is_stuck: bool) -> Option<Group> {
        let is_ready =
            |lane: &Lane| !lane.wait.is_barrier() && lane.wait.operation != Operation::Spin;
        let first = lanes.iter().flatten().find(|lane| is_ready(lane))?.wait;
        let alive = set_of(lanes, |_| true);
        if set_of(lanes, |lane| {
            is_ready(lane) && (lane.wait.point(), lane.wait.mask) == (first.point(), first.mask)
        }) == alive
        {
            return Some(Group { lanes: alive, missing: 0 });
        }
        let mut incomplete = None;
        let mut masked = set_of(lanes, |lane| lane.wait.mask != 0);
        while let Some(Lane { wait, .. }) = members(masked).next().and_then(|index| lanes[index]) {
            let group = set_of(lanes, |lane| {
                (lane.wait.mask, lane.wait.operation) == (wait.mask, wait.operation)
            });
            let group = Group { lanes: group, missing: wait.mask & alive & !group };
            if group.missing == 0 {
                return Some(group);
            }
            masked &= !group.lanes;
            incomplete.get_or_insert(group);
        }
        let is_spinning = set_of(lanes, |lane| lane.wait.operation == Operation::Spin) != 0;
        let unmasked = self.hindmost(lanes, is_stuck).map(|lanes| Group { lanes, missing: 0 });
        unmasked.or(incomplete.filter(|_| !is_spinning))
    }

    fn hindmost(&mut self, lanes: &mut [Option<Lane>], is_stuck: bool) -> Option<u64> {
        let mut parties = self.parties(lanes);
        loop {
            let hindmost = parties.iter().min_by(|own, other| {
                order((own.place(), own.wait.point()), (other.place(), other.wait.point()))
            })?;
            let (wait, held_at) = (hindmost.wait, hindmost.held_at.clone());
            // Rounds of a loop in which a lane does not stop go unseen, so a lane at a sync may be
            // rounds ahead. It waits for the lanes that are still going round, as NVIDIA's do.
            let is_sync = wait.operation == Operation::SyncWave;
            let is_catching_up = |party: &Party| {
                let operation = party.wait.operation;
                party.held_at.is_some()
                    && (operation == Operation::Step || operation == Operation::Spin && !is_stuck)
            };
            if held_at.is_some() {
                // No lane is left in this round of the loop, so the next one begins.
                for party in parties.iter_mut().filter(|party| party.held_at == held_at) {
                    party.held_at = None;
                    for index in members(party.lanes) {
                        lanes[index] = lanes[index].map(|lane| Lane { came_from: None, ..lane });
                    }
                }
            } else if wait.operation == Operation::Spin {
                // A vote or a shuffle waits for it. A volatile access may be what it is waiting for.
                let may_pass = |operation| {
                    operation == Operation::Step || is_stuck && operation != Operation::Spin
                };
                parties.retain(|party| may_pass(party.wait.operation));
            } else if is_sync && parties.iter().any(is_catching_up) {
                parties.retain(is_catching_up);
            } else {
                parties.retain(|party| {
                    (is_sync || party.held_at.is_none()) && party.wait.operation == wait.operation
                });
                parties.retain(|party| self.is_same_place(party.wait.point(), wait.point()));
                return Some(parties.iter().map(|party| party.lanes).sum());
            }
        }
    }

    fn parties(&mut self, lanes: &[Option<Lane>]) -> Vec<Party> {
        let mut parties = Vec::new();
        let mut rest = set_of(lanes, |lane| lane.wait.mask == 0 && !lane.wait.is_barrier());
        while let Some(Lane { wait, came_from }) =
            members(rest).next().and_then(|index| lanes[index])
        {
            let way = (wait.point(), wait.operation, came_from);
            let party = rest
                & set_of(lanes, |lane| {
                    (lane.wait.point(), lane.wait.operation, lane.came_from) == way
                });
            rest &= !party;
            let held_at = came_from.and_then(|from| self.loop_end(from, wait.point()));
            parties.push(Party { lanes: party, wait, path: self.path(wait.caller), held_at });
        }
        parties
    }
}

//! Which lanes of a diverged wave take part in the next wave operation.
//!
//! A mask says so exactly. Without one, a GPU goes by the program counter; the nearest thing here
//! is the call's place in the source, and how often a lane has jumped back since the wave was last together.

/// What a thread stops for.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Wait {
    pub value: u64,
    /// The lanes that must take part, or 0 for whichever arrive.
    pub mask: u64,
    pub site: u32,
    pub barrier: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub wait: Wait,
    laps: u32,
}

impl Progress {
    pub fn reach(&mut self, wait: Wait) {
        self.laps = if wait.barrier {
            0
        } else {
            self.laps.wrapping_add(u32::from(wait.site < self.wait.site))
        };
        self.wait = wait;
    }

    /// Forgets the way here, once the whole wave is together again.
    pub fn reconverge(&mut self) {
        self.laps = 0;
    }
}

/// The lanes to release, out of those that have not finished.
pub fn next_group<'a>(lanes: impl Iterator<Item = (usize, &'a Progress)> + Clone) -> Option<u64> {
    let set_of = |member: &dyn Fn(&Progress) -> bool| {
        lanes
            .clone()
            .filter(|(_, lane)| !lane.wait.barrier && member(lane))
            .fold(0_u64, |set, (lane, _)| set | 1 << lane)
    };
    let alive = lanes.clone().fold(0_u64, |set, (lane, _)| set | 1 << lane);
    let waiting = lanes.clone().map(|(_, lane)| lane).filter(|lane| !lane.wait.barrier);
    let complete = waiting.clone().filter(|lane| lane.wait.mask != 0).find_map(|lane| {
        let group = set_of(&|other| other.wait.mask == lane.wait.mask);
        (lane.wait.mask & alive & !group == 0).then_some(group)
    });
    complete.or_else(|| {
        let hindmost =
            waiting.min_by_key(|lane| (lane.wait.mask != 0, lane.laps, lane.wait.site))?.wait;
        Some(set_of(&|lane| (lane.wait.site, lane.wait.mask) == (hindmost.site, hindmost.mask)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each lane is the sites that it has stopped at, and the mask of the last.
    fn group(lanes: &[(&[u32], u64)]) -> Option<u64> {
        let walk = |(sites, mask): &(&[u32], u64)| {
            let mut progress = Progress::default();
            sites.iter().for_each(|site| {
                progress.reach(Wait { site: *site, mask: *mask, ..Wait::default() })
            });
            progress
        };
        next_group(lanes.iter().map(walk).collect::<Vec<_>>().iter().enumerate())
    }

    #[test]
    fn lanes_inside_a_branch_go_before_those_past_it() {
        assert_eq!(group(&[(&[20], 0), (&[10], 0), (&[10], 0)]), Some(0b110));
    }

    #[test]
    fn lanes_still_in_a_loop_go_before_those_that_left_it() {
        assert_eq!(group(&[(&[10, 20], 0), (&[10, 10], 0)]), Some(0b10));
    }

    #[test]
    fn lanes_that_began_the_next_round_wait_for_the_rest() {
        assert_eq!(group(&[(&[10, 20, 10], 0), (&[10, 20, 30], 0)]), Some(0b10));
    }

    #[test]
    fn a_mask_waits_for_its_lanes() {
        assert_eq!(group(&[(&[10], 0b111), (&[20], 0b110), (&[30], 0b110)]), Some(0b110));
    }
}

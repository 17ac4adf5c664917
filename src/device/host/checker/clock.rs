//! A vector clock that has entries for only some of millions of threads.
//!
//! Every thread that passes a lock or a counter takes a copy of its clock, so copies must be cheap.
//! This is a persistent Patricia tree: a join shares every subtree that both sides share, and takes
//! time only for what differs.

use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

enum Node {
    Leaf {
        key: u64,
        time: u32,
    },
    /// The keys below agree with `prefix` above `bit`, and are parted by that bit.
    Branch {
        prefix: u64,
        bit: u64,
        halves: [Rc<Node>; 2],
    },
}

impl Clock {
    pub fn of(key: u64, time: u32) -> Self {
        Self(Some(Rc::new(Node::Leaf { key, time })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The time of `key`, or 0.
    pub fn get(&self, wanted: u64) -> u32 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        loop {
            match node {
                Node::Leaf { key, time } => return if *key == wanted { *time } else { 0 },
                Node::Branch { bit, halves, .. } => node = &halves[usize::from(wanted & bit != 0)],
            }
        }
    }

    /// Takes the later time of each key.
    pub fn join(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| Rc::clone(other), |own| join(own, other)));
        }
    }
}

impl Node {
    /// The bits that all its keys share, and the highest bit in which they differ.
    fn span(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Branch { prefix, bit, .. } => (prefix, bit),
        }
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

fn join(first: &Rc<Node>, second: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(first, second) {
        return Rc::clone(first);
    }
    let (wide, narrow) =
        if first.span().1 >= second.span().1 { (first, second) } else { (second, first) };
    let (key, narrow_bit) = narrow.span();
    match (&**wide, &**narrow) {
        (Node::Leaf { key: own, time }, Node::Leaf { time: other, .. }) if *own == key => {
            Rc::clone(if time >= other { wide } else { narrow })
        }
        (&Node::Branch { prefix, bit, ref halves }, _) if above(key, bit) == prefix => {
            let mut joined = halves.clone();
            match &**narrow {
                Node::Branch { halves: others, .. } if narrow_bit == bit => {
                    joined = [0, 1].map(|side| join(&halves[side], &others[side]));
                    if are_same(&joined, others) {
                        return Rc::clone(narrow);
                    }
                }
                _ => {
                    let side = usize::from(key & bit != 0);
                    joined[side] = join(&halves[side], narrow);
                }
            }
            if are_same(&joined, halves) {
                Rc::clone(wide)
            } else {
                Rc::new(Node::Branch { prefix, bit, halves: joined })
            }
        }
        _ => {
            let bit = 1 << (wide.span().0 ^ key).ilog2();
            let halves = if key & bit == 0 { [narrow, wide] } else { [wide, narrow] };
            Rc::new(Node::Branch { prefix: above(key, bit), bit, halves: halves.map(Rc::clone) })
        }
    }
}

fn are_same(first: &[Rc<Node>; 2], second: &[Rc<Node>; 2]) -> bool {
    first.iter().zip(second).all(|(first, second)| Rc::ptr_eq(first, second))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_join_has_the_latest_time_of_each_key(groups in vec(vec((0..200_u64, 1..9_u32), 0..20), 0..6)) {
            let mut whole = Clock::default();
            for group in &groups {
                let mut part = Clock::default();
                for &(key, time) in group {
                    part.join(&Clock::of(key, time));
                }
                whole.join(&part);
            }
            for key in 0..200 {
                let times = groups.iter().flatten().filter(|entry| entry.0 == key).map(|entry| entry.1);
                prop_assert_eq!(whole.get(key), times.max().unwrap_or(0));
            }
        }
    }
}

//! The order that streams, events and graphs give to whole steps. It holds for every schedule that
//! a GPU may choose, and not only for the one that the host ran.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::stamps::Record;
use crate::device::Launch;
use crate::device::command::{EventId, GraphId, Stream};

/// Where steps are queued. A graph has streams of its own, which is how its branches run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Cpu,
    Stream(Stream),
    Graph(GraphId, Stream),
}

impl Queue {
    fn graph(self) -> Option<GraphId> {
        match self {
            Self::Graph(graph, _) => Some(graph),
            Self::Cpu | Self::Stream(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Action {
    Launch(Launch),
    /// Its name, as in "the copy".
    Other(&'static str),
}

pub struct Step {
    pub action: Action,
    pub line: u32,
    /// The number of its first block. A step that is no launch counts as one block.
    pub first_block: u32,
    pub first_record: Record,
    queue: usize,
}

/// For each queue, the first block of the last step that is known to be done.
#[derive(Clone, Default)]
struct StepClock(Vec<u32>);

impl StepClock {
    fn get(&self, queue: usize) -> u32 {
        self.0.get(queue).copied().unwrap_or(0)
    }

    fn raise(&mut self, queue: usize, block: u32) {
        self.0.resize(self.0.len().max(queue + 1), 0);
        self.0[queue] = self.0[queue].max(block);
    }

    fn join(&mut self, other: &Self) {
        for (queue, &block) in other.0.iter().enumerate() {
            self.raise(queue, block);
        }
    }
}

#[derive(Default)]
struct QueueState {
    /// What its next step follows.
    known: StepClock,
    steps: Vec<usize>,
    /// Whether it takes turns with the null stream.
    is_blocking: bool,
}

#[derive(Default)]
pub struct Streams {
    queues: IndexMap<Queue, QueueState>,
    events: HashMap<(Option<GraphId>, EventId), StepClock>,
    pub steps: Vec<Step>,
    /// What the running step follows.
    before: StepClock,
}

impl Streams {
    pub fn make_blocking(&mut self, stream: Stream) {
        self.queues.entry(Queue::Stream(stream)).or_default().is_blocking = true;
    }

    /// What a call on this queue follows: all that the CPU has waited for, and the null stream's turns.
    fn enter(&mut self, queue: Queue) -> &mut StepClock {
        const NULL: Queue = Queue::Stream(Stream::Null);
        let is_blocking = self.queues.entry(queue).or_default().is_blocking;
        self.follow(queue, |other, state| {
            other == Queue::Cpu
                || queue == NULL && state.is_blocking
                || is_blocking && other == NULL
        })
    }

    /// Makes `queue` follow all that has been issued so far to the chosen queues.
    fn follow(
        &mut self,
        queue: Queue,
        is_chosen: impl Fn(Queue, &QueueState) -> bool,
    ) -> &mut StepClock {
        let mut known = StepClock::default();
        for (_, state) in self.queues.iter().filter(|(other, state)| is_chosen(**other, state)) {
            known.join(&state.known);
        }
        let own = &mut self.queues.entry(queue).or_default().known;
        own.join(&known);
        own
    }

    /// Gives a record below which every access comes before this step.
    pub fn begin(
        &mut self,
        queue: Queue,
        action: Action,
        line: u32,
        first_block: u32,
        first_record: Record,
    ) -> Record {
        self.before = self.enter(queue).clone();
        let first_unordered = |(index, state): (usize, &QueueState)| {
            let done = state
                .steps
                .partition_point(|&step| self.steps[step].first_block <= self.before.get(index));
            Some(self.steps[*state.steps.get(done)?].first_record)
        };
        let settled = self.queues.values().enumerate().filter_map(first_unordered).min();
        let entry = self.queues.entry(queue);
        let index = entry.index();
        let state = entry.or_default();
        state.known.raise(index, first_block);
        state.steps.push(self.steps.len());
        self.steps.push(Step { action, line, first_block, first_record, queue: index });
        settled.unwrap_or(first_record)
    }

    pub fn step_of(&self, block: u32) -> &Step {
        &self.steps[self.steps.partition_point(|step| step.first_block <= block).saturating_sub(1)]
    }

    /// Whether the step that has this block is done before the running one starts.
    #[inline(never)]
    pub fn precedes(&self, block: u32) -> bool {
        let step = self.step_of(block);
        step.first_block <= self.before.get(step.queue)
    }

    pub fn record(&mut self, event: EventId, queue: Queue) {
        let known = self.enter(queue).clone();
        self.events.insert((queue.graph(), event), known);
    }

    pub fn wait_for_event(&mut self, event: EventId, queue: Queue) {
        let known = self.events.get(&(queue.graph(), event)).cloned().unwrap_or_default();
        self.enter(queue).join(&known);
    }

    /// Makes the CPU wait for one stream, or for all.
    pub fn synchronize(&mut self, stream: Option<Stream>) {
        if let Some(stream) = stream {
            self.enter(Queue::Stream(stream));
        }
        self.follow(Queue::Cpu, |other, _| {
            stream.is_none_or(|stream| other == Queue::Stream(stream))
        });
    }

    /// A graph starts after its stream's earlier work, and after its own last replay.
    pub fn begin_replay(&mut self, graph: GraphId, origin: Stream, stream: Stream) {
        self.enter(Queue::Stream(stream));
        self.follow(Queue::Graph(graph, origin), |other, _| other == Queue::Stream(stream));
    }

    pub fn end_replay(&mut self, graph: GraphId, stream: Stream) {
        self.follow(Queue::Stream(stream), |other, _| other.graph() == Some(graph));
    }
}

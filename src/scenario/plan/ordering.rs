//! Streams, events and graphs: what their names mean, and whether they exist when a step needs them.

use itertools::Itertools;
use strum::VariantNames;

use super::unroll::Unroller;
use super::{Result, refuse};
use crate::device::command::{
    AttributeQuery, Command, EventId, GraphId, Priority, Question, Stream, StreamOptions, Work,
};
use crate::scenario::recipe::{Action, Query, Step, Template};
use crate::text;

const NULL_STREAM: &str = "null";
const DEVICE: &str = "device";

impl<'a> Unroller<'_, 'a, '_> {
    /// Gathers the names of events, and refuses those of streams that could be taken for something else.
    pub fn check_names_of_streams_and_events(&mut self) -> Result {
        let recipe = self.plan.recipe;
        let variant = self.plan.variant;
        let steps = recipe.all_steps();
        for step in &steps {
            if let Action::Record(event) = &step.action {
                self.plan.events.insert(event.fill_plain(variant).into());
            }
        }
        let streams = steps.iter().flat_map(|step| &step.stream).collect_vec();
        for stream in &streams {
            let name = stream.fill_plain(variant);
            if name == DEVICE || self.plan.events.contains(&*name) {
                return refuse(
                    &stream.span,
                    format!("`sync = \"{name}\"` would be ambiguous; rename this stream"),
                );
            }
        }
        let is_named = |name: &str| {
            streams.iter().any(|stream| stream.text == name || stream.text.contains('{'))
        };
        match recipe.streams.iter().find(|declared| !is_named(&declared.name.text)) {
            Some(unused) => {
                refuse(&unused.name.span, format!("no step uses the stream `{}`", unused.name.text))
            }
            None => Ok(()),
        }
    }

    pub fn stream_of(&mut self, step: &Step) -> Result<Option<Stream>> {
        step.stream
            .as_ref()
            .map(|name| self.stream(&name.fill_plain(self.plan.variant)))
            .transpose()
    }

    /// Finds a stream by its name, and creates it at its first use.
    fn stream(&mut self, name: &str) -> Result<Stream> {
        if name == NULL_STREAM {
            return Ok(Stream::Null);
        }
        if let Some(number) = self.plan.streams.get_index_of(name) {
            return Ok(Stream::Created(number));
        }
        let plan = &mut *self.plan;
        let mut options = StreamOptions::default();
        if let Some(declared) =
            plan.recipe.streams.iter().find(|declared| declared.name.text == name)
        {
            let parse = |word: &str| {
                word.parse().map_err(|_| text::unknown("priority", word, Priority::VARIANTS))
            };
            options = StreamOptions {
                blocking: declared
                    .blocking
                    .as_ref()
                    .map_or(Ok(false), |blocking| plan.scope.holds(blocking))?,
                priority: declared
                    .priority
                    .as_ref()
                    .map_or(Ok(Priority::Normal), |it| it.parse(plan.variant, parse))?,
                gpu: plan.other_gpu(declared.gpu.as_ref())?,
            };
        }
        Ok(Stream::Created(plan.streams.insert_full(name.to_owned(), options).0))
    }

    /// The stream that `sync` or a query names, which some step must use.
    fn known_stream(&mut self, name: &Template, what: &str) -> Result<Stream> {
        let word = name.fill_plain(self.plan.variant);
        if word != NULL_STREAM && !self.plan.streams.contains_key(&*word) {
            let steps = self.plan.recipe.all_steps();
            let streams = steps
                .iter()
                .flat_map(|step| &step.stream)
                .map(|it| it.fill_plain(self.plan.variant).into_owned());
            let streams = streams.unique().collect_vec();
            if !streams.iter().any(|stream| *stream == word) {
                let known =
                    streams.iter().chain(&self.plan.events).map(String::as_str).chain([DEVICE]);
                return refuse(&name.span, text::unknown(what, &word, known));
            }
        }
        self.stream(&word)
    }

    pub fn record(&mut self, name: &Template) -> Command {
        let event = EventId(
            self.plan.events.get_index_of(&*name.fill_plain(self.plan.variant)).unwrap_or_default(),
        );
        self.recorded.insert(event);
        Command::Record(event)
    }

    /// `None` before the event's first record. Waiting for it then does nothing, in HIP and CUDA
    /// alike, and the first round of a pipeline relies on that.
    pub fn recorded_event(&mut self, name: &'a Template) -> Result<Option<EventId>> {
        let word = name.fill_plain(self.plan.variant);
        let Some(event) = self.plan.events.get_index_of(&*word).map(EventId) else {
            let advice = text::unknown("event", &word, &self.plan.events);
            return refuse(&name.span, format!("no step records this: {advice}"));
        };
        if self.recorded.contains(&event) {
            return Ok(Some(event));
        }
        self.awaited.push((event, &name.span));
        Ok(None)
    }

    pub fn check_awaited_events(&self) -> Result {
        match self.awaited.iter().find(|(event, _)| !self.recorded.contains(event)) {
            Some((event, span)) => refuse(
                span,
                format!("no step records `{}` in this case", self.plan.events[event.0]),
            ),
            None => Ok(()),
        }
    }

    pub fn work(&mut self, name: &'a Template) -> Result<Option<Work>> {
        let word = name.fill_plain(self.plan.variant);
        if word == DEVICE {
            Ok(Some(Work::Device))
        } else if self.plan.events.contains(&*word) {
            Ok(self.recorded_event(name)?.map(Work::Event))
        } else {
            Ok(Some(Work::Stream(self.known_stream(name, "stream or event")?)))
        }
    }

    pub fn question(&mut self, query: &'a Query) -> Result<Question> {
        let too_early = |name: &Template| {
            refuse(&name.span, format!("`{}` has not been recorded yet", name.text))
        };
        Ok(match query {
            Query::Done(name) => match self.work(name)? {
                Some(Work::Device) => {
                    return refuse(&name.span, "only a stream or an event can be asked this");
                }
                Some(work) => Question::Done(work),
                None => return too_early(name),
            },
            Query::Elapsed(start, end) => {
                match (self.recorded_event(start)?, self.recorded_event(end)?) {
                    (Some(start), Some(end)) => Question::Elapsed(start, end),
                    (None, _) => return too_early(start),
                    (_, None) => return too_early(end),
                }
            }
            Query::Priority(stream) => Question::Priority(self.known_stream(stream, "stream")?),
            Query::Address(pointer) => Question::Address(self.live_place(pointer)?),
            Query::Grain(buffer) => {
                let id = self.live_place(buffer)?.buffer;
                self.plan.buffers[id.0].is_grain_queried = true;
                Question::FineGrained(id)
            }
            Query::ReadMostly(buffer) => {
                Question::ReadMostly(self.managed_region(buffer)?.start.buffer)
            }
            &Query::KernelAttribute { api, ref kernel, attribute, null_result } => {
                let kernel = kernel.as_ref().map(|name| self.kernel_id(name)).transpose()?;
                Question::KernelAttribute(AttributeQuery { api, kernel, attribute, null_result })
            }
        })
    }

    pub fn capture(&mut self, step: &'a Step, name: &Template, steps: &'a [Step]) -> Result {
        if self.capture.replace(Vec::new()).is_some() {
            return refuse(&name.span, "a graph cannot be captured inside another");
        }
        let stream = self.stream_of(step)?;
        self.call(step, Command::BeginCapture, stream);
        self.steps(steps)?;
        let graph =
            GraphId(self.plan.graphs.insert_full(name.fill_plain(self.plan.variant).into()).0);
        self.call(step, Command::EndCapture(graph), stream);

        let buffers = self.capture.take().unwrap_or_default().into_iter().unique();
        let buffers = buffers.map(|slot| (slot, self.lifetimes[slot].frees)).collect();
        if step.expect_error.is_none() {
            self.captured.insert(graph, buffers);
        }
        Ok(())
    }

    pub fn replay(&mut self, name: &Template) -> Result<Command> {
        let word = name.fill_plain(self.plan.variant);
        let graph = self.plan.graphs.get_index_of(&*word).map(GraphId);
        let Some((graph, buffers)) = graph.and_then(|graph| self.captured.get_key_value(&graph))
        else {
            let advice = text::unknown(
                "graph",
                &word,
                self.plan.graphs.iter().filter(|known| **known != word),
            );
            return refuse(&name.span, format!("no earlier step captures this: {advice}"));
        };
        let freed = buffers.iter().find(|(slot, frees)| self.lifetimes[*slot].frees != *frees);
        if let Some((slot, _)) = freed.filter(|_| self.is_on_gpu()) {
            let buffer = &self.plan.scope.buffers[*slot].name;
            return refuse(
                &name.span,
                format!("this graph uses `{buffer}`, which has been freed since the capture"),
            );
        }
        let graph = *graph;
        let slots = buffers.iter().map(|(slot, _)| *slot);
        for slot in slots.filter(|slot| self.plan.buffers[*slot].may_change).collect_vec() {
            self.note_change(slot);
        }
        Ok(Command::Replay(graph))
    }
}

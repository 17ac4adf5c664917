//! The state of printing one plan, and the names that its parts get.

use std::collections::HashMap;
use std::ptr;

use super::code::KernelLoader;
use super::cpp::{Lines, counter_name, identifier};
use super::request::Request;
use crate::device::command::{BufferId, Call, Command, EventId, Priority, Stream};
use crate::execute::{GuardValues, Guards, PreparedPlan, Stop};
use crate::scenario::Scalar;
use crate::scenario::expr::{Buffer, CppNames, EvalError, Expr};
use crate::scenario::plan::{Instruction, Operation, Plan};
use crate::scenario::recipe::{Quirk, Step};

pub type Result<T = ()> = std::result::Result<T, EvalError>;

pub struct Writer<'w, 'a, 'r> {
    pub request: &'r Request,
    pub plan: &'w mut Plan<'a>,
    pub reference: &'w HashMap<BufferId, Vec<u8>>,
    /// The quirk that explains the case's result, if one does.
    pub quirk: Option<&'w Quirk>,
    pub kernels: &'w mut KernelLoader<'r>,
    /// Present only for a case that failed. Guards cannot explain a pass, and make the program
    /// longer.
    pub guards: Option<Guards>,
    /// The instructions of each step, one for each round. A step that is missing here is never
    /// reached.
    pub rounds: HashMap<*const Step, Vec<Instruction<'a>>>,
    pub names: VaryingNames,
    pub lines: Lines,
}

/// The variables that are not constant at this point of the program, each with its C++ expression.
#[derive(Clone, Default)]
pub struct VaryingNames(pub HashMap<String, String>);

impl VaryingNames {
    pub fn with(&self, names: &[&str]) -> Self {
        let mut wider = self.clone();
        wider.0.extend(names.iter().map(|name| ((*name).to_owned(), (*name).to_owned())));
        wider
    }

    pub fn add_counter(&mut self, name: &str) -> String {
        self.0.entry(name.to_owned()).insert_entry(counter_name(name)).get().clone()
    }
}

impl CppNames for VaryingNames {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    fn contents(&self, buffer: &str, is_result: bool) -> String {
        format!("{}_{buffer}", if is_result { "result" } else { "initial" })
    }

    fn pointer(&self, buffer: &str) -> String {
        format!("d_{}", buffer.replace("::", "_"))
    }
}

impl<'w, 'a, 'r> Writer<'w, 'a, 'r> {
    pub fn new(
        request: &'r Request,
        prepared: PreparedPlan<'w, 'a>,
        quirk: Option<&'w Quirk>,
        kernels: &'w mut KernelLoader<'r>,
    ) -> Self {
        let PreparedPlan { plan, reference, .. } = prepared;
        let values = if request.outcome.second_run { GuardValues::Low } else { GuardValues::High };
        let guards =
            request.outcome.status.is_failure().then(|| Guards::new(values, &plan.scope.buffers));
        let mut rounds = HashMap::<_, Vec<_>>::new();
        for instruction in std::mem::take(&mut plan.instructions) {
            rounds.entry(ptr::from_ref(instruction.step)).or_default().push(instruction);
        }
        Self {
            request,
            plan,
            reference,
            quirk,
            kernels,
            guards,
            rounds,
            names: VaryingNames::default(),
            lines: Lines::default(),
        }
    }

    pub fn write(mut self) -> std::result::Result<Lines, Stop> {
        self.declare_buffers()?;
        self.lines.blank();
        self.declare_values()?;
        self.declare_streams_and_events();
        self.lines.blank();

        let recipe = self.plan.recipe;
        let at_the_end = self.plan.scope.clone_variables();
        self.steps(&recipe.steps)?;
        self.plan.scope.rebind(&at_the_end);
        self.lines.blank();
        self.wait_for_all();
        self.final_checks()?;
        Ok(self.lines)
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.plan.scope.buffers[id.0]
    }

    pub fn cpp(&self, expr: &Expr, element: Option<Scalar>) -> Result<String> {
        self.plan.scope.to_cpp(expr, &self.names, element)
    }

    pub fn pointer(&self, expr: &Expr) -> Result<String> {
        self.plan.scope.pointer_to_cpp(expr, &self.names)
    }

    pub fn stream(&self, stream: Option<Stream>) -> String {
        match stream {
            Some(Stream::Created(number)) => {
                identifier(&self.plan.streams.keys()[number], number, "stream")
            }
            Some(Stream::Null) | None => "nullptr".into(),
        }
    }

    pub fn gpu_of(&self, stream: Option<Stream>) -> Option<u16> {
        let Some(Stream::Created(number)) = stream else { return None };
        self.plan.streams[number].gpu
    }

    pub fn event(&self, event: EventId) -> String {
        identifier(&self.plan.events[event.0], event.0, "event")
    }

    pub fn wait_for_all(&mut self) {
        let of_buffers = self.plan.buffers.iter().map(|buffer| buffer.gpu);
        let gpus: std::collections::BTreeSet<_> =
            self.plan.streams.values().map(|it| it.gpu).chain(of_buffers).chain([None]).collect();
        for gpu in gpus {
            self.lines.on_gpu(gpu, |lines| lines.push("CHECK(hipDeviceSynchronize());"));
        }
    }

    fn declare_streams_and_events(&mut self) {
        for number in 0..self.plan.streams.len() {
            let name = self.stream(Some(Stream::Created(number)));
            let options = self.plan.streams[number];
            let flags = if options.blocking { "hipStreamDefault" } else { "hipStreamNonBlocking" };
            let create = match options.priority {
                Priority::Normal => format!("hipStreamCreateWithFlags(&{name}, {flags})"),
                Priority::Low => {
                    format!("hipStreamCreateWithPriority(&{name}, {flags}, priority_range().least)")
                }
                Priority::High => format!(
                    "hipStreamCreateWithPriority(&{name}, {flags}, priority_range().greatest)"
                ),
            };
            self.lines.on_gpu(options.gpu, |lines| {
                lines.push(format!("hipStream_t {name};\nCHECK({create});"))
            });
        }
        for event in (0..self.plan.events.len()).map(EventId) {
            let records = |instruction: &&Instruction<'_>| matches!(instruction.operation, Operation::Call(Call { command: Command::Record(own), .. }) if own == event);
            if let Some(record) = self.rounds.values().map(|rounds| &rounds[0]).find(records) {
                let name = self.event(event);
                let gpu = self.gpu_of(record.stream);
                self.lines.on_gpu(gpu, |lines| {
                    lines.push(format!("hipEvent_t {name};\nCHECK(hipEventCreate(&{name}));"))
                });
            }
        }
        for (number, name) in self.plan.graphs.iter().enumerate() {
            let graph = identifier(name, number, "graph");
            self.lines.push(format!("hipGraph_t {graph};\nhipGraphExec_t {graph}_exec;"));
        }
        for (number, name) in
            self.plan.backings.iter().enumerate().filter(|(_, name)| !name.starts_with('{'))
        {
            self.lines.push(format!(
                "hipMemGenericAllocationHandle_t {} = nullptr;",
                identifier(name, number, "backing")
            ));
        }
        if !self.plan.streams.is_empty() {
            self.wait_for_all();
        }
    }
}

//! What the program requires of buffers, of answers and of calls.

use itertools::Itertools;

use super::buffers::{by_data, by_formula};
use super::cpp::{literal, scalar_type};
use super::writer::{Result, Writer};
use crate::device::command::{AttributeQuery, BufferId, QueryApi, Question, Stream, Work};
use crate::device::{ErrorCode, POISON};
use crate::document::Diagnostic;
use crate::execute::expected_elements;
use crate::scenario::expr::{Buffer, Constant, CppNames, Expr};
use crate::scenario::plan::{ANSWER, Instruction};
use crate::scenario::recipe::{Action, Expectation, Expected, ExpectedError, Query, Step, Values};

const KERNEL_ATTRIBUTES: [(&str, &str); 5] = [
    ("kernel.registers", "NUM_REGS"),
    ("kernel.scratch", "LOCAL_SIZE_BYTES"),
    ("kernel.static_shared", "SHARED_SIZE_BYTES"),
    ("kernel.max_dynamic_shared", "MAX_DYNAMIC_SHARED_SIZE_BYTES"),
    ("kernel.max_threads", "MAX_THREADS_PER_BLOCK"),
];

fn error_name(name: &str) -> String {
    match name.parse::<ErrorCode>() {
        // Only the newest headers have this one.
        Ok(code) if code.to_string() == "InvalidClusterSize" => "hipError_t(1054)".into(),
        Ok(code) => format!("hipError{code}"),
        Err(_) => "hipSuccess".into(),
    }
}

impl Writer<'_, '_, '_> {
    /// The one value that the quirk expects of this step instead.
    fn documented_value(&self, step: &Step) -> Result<Option<Constant>> {
        match self.quirk.zip(step.name.as_ref()).and_then(|(quirk, name)| quirk.expects(name)) {
            Some(Expected::Values(Values::Each(expr))) => self.plan.scope.evaluate(expr).map(Some),
            _ => Ok(None),
        }
    }

    /// Writes a call, and what it must return. The program ends at one that returns something else.
    pub fn checked_call(&self, instruction: &Instruction<'_>, call: &str) -> Result<String> {
        let step = instruction.step;
        let is_status = |value: &Constant| matches!(value, Constant::Text(text) if text == "success" || text.parse::<ErrorCode>().is_ok());
        let documented = self.documented_value(step)?.filter(is_status);
        let documented =
            documented.map(|name| format!(", status == {}", error_name(&name.to_string())));
        let name = literal(
            step.name.as_deref().unwrap_or_else(|| call.split('(').next().unwrap_or_default()),
        );
        let portable = match instruction.expect_error {
            None if documented.is_none() => return Ok(format!("CHECK({call});")),
            None => format!("returns({name}, status, hipSuccess)"),
            Some(ExpectedError::Exactly(code)) => {
                format!("returns({name}, status, {})", error_name(&code.to_string()))
            }
            Some(ExpectedError::Any) => {
                "holds(\"the call is refused\", status != hipSuccess)".into()
            }
        };
        Ok(format!(
            "if (hipError_t status = {call};\n    !require({portable}{})) return verdict();",
            documented.unwrap_or_default()
        ))
    }

    fn read(&self, id: BufferId, pointer: &str, stream: Option<Stream>) -> String {
        let count = self.scalars_of(id);
        match stream {
            _ if self.plan.buffers[id.0].memory.cpu_can_reach() => {
                format!("peek({pointer}, {count})")
            }
            Some(_) => format!("download_on({}, {pointer}, {count})", self.stream(stream)),
            None => format!("download({pointer}, {count})"),
        }
    }

    /// Reads these buffers, and those whose results the expressions or the quirk use.
    fn read_results(&mut self, buffers: &[BufferId], readers: &[&Expr], stream: Option<Stream>) {
        let of_quirk = self
            .quirk
            .iter()
            .flat_map(|quirk| &quirk.expect)
            .flat_map(|(_, expected)| expected.expressions());
        let named = readers
            .iter()
            .copied()
            .chain(of_quirk)
            .flat_map(Expr::results)
            .filter_map(|name| self.plan.scope.slot(name));
        for id in buffers.iter().copied().chain(named.map(BufferId)).unique().collect_vec() {
            let result = self.names.contents(&self.buffer(id).name, true);
            self.lines
                .push(format!("auto {result} = {};", self.read(id, &self.name_of(id), stream)));
        }
    }

    pub fn check_step(
        &mut self,
        step: &Step,
        pointer: &Expr,
        id: BufferId,
        expectation: &Expectation,
        stream: Option<Stream>,
    ) -> Result {
        let pointer = self.pointer(pointer)?;
        let is_fixed = pointer == self.name_of(id);
        self.lines.open("");
        self.read_results(
            if is_fixed { std::slice::from_ref(&id) } else { &[] },
            &expectation.expressions(),
            stream,
        );
        let observed = if is_fixed {
            self.names.contents(&self.buffer(id).name, true)
        } else {
            self.read(id, &pointer, stream)
        };
        self.require_contents(step.name.as_deref(), id, &observed, expectation)?;
        self.lines.close();
        Ok(())
    }

    pub fn require_guards(&mut self, id: BufferId) {
        if let Some(guard) = self.guard_of(id) {
            let (name, pointer, count) =
                (literal(&self.buffer(id).name), self.name_of(id), self.scalars_of(id));
            self.lines.push(format!("require(in_bounds({name}, {pointer}, {count}, {guard}));"));
        }
    }

    pub fn final_checks(&mut self) -> Result {
        let buffers =
            self.plan.buffers.iter().enumerate().filter(|(_, planned)| !planned.is_gone_at_end);
        let buffers = buffers
            .filter_map(|(slot, planned)| Some((BufferId(slot), &planned.recipe?.expectation)))
            .collect_vec();
        for (id, _) in &buffers {
            self.require_guards(*id);
        }
        let rules = &self.request.job.recipe.checks;
        let checked =
            buffers.iter().filter(|(_, expectation)| !expectation.is_empty()).collect_vec();
        let readers = checked
            .iter()
            .flat_map(|(_, it)| it.expressions())
            .chain(rules.iter().map(|rule| &rule.when));
        self.read_results(
            &checked.iter().map(|(id, _)| *id).collect_vec(),
            &readers.collect_vec(),
            None,
        );
        for (id, expectation) in checked {
            let name = self.buffer(*id).name.clone();
            self.require_contents(
                Some(&name),
                *id,
                &self.names.contents(&name, true),
                expectation,
            )?;
        }
        for (id, _) in buffers {
            let name = format!("{} is unchanged", self.buffer(id).name);
            if self.request.outcome.checks.iter().any(|check| check.name == name) {
                let now = self.read(id, &self.name_of(id), None);
                self.lines.push(format!(
                    "require(same({}, {now}, {}));",
                    literal(&self.buffer(id).name),
                    self.initial(id)
                ));
            }
        }
        for rule in rules {
            let mut names = self.names.clone();
            for (name, attribute) in
                KERNEL_ATTRIBUTES.into_iter().filter(|(name, _)| rule.when.mentions(name))
            {
                let kernel = self.kernels.first().unwrap_or_default();
                names.0.insert(
                    name.into(),
                    format!("attribute_of({kernel}, HIP_FUNC_ATTRIBUTE_{attribute})"),
                );
            }
            let condition = self.plan.scope.to_cpp(&rule.when, &names, None)?;
            self.lines.push(format!("require(holds({}, {condition}));", literal(&rule.says)));
        }
        Ok(())
    }

    /// `quirk_key` is what a quirk would call this check.
    fn require_contents(
        &mut self,
        quirk_key: Option<&str>,
        id: BufferId,
        observed: &str,
        expectation: &Expectation,
    ) -> Result {
        let Buffer { name, kind, len, .. } = self.buffer(id);
        let names = self.element_names(*kind);
        let only = expectation
            .only
            .as_ref()
            .map(|only| self.plan.scope.to_cpp(only, &names, None))
            .transpose()?;
        let compare = |expected, name: &str| {
            self.comparison(id, observed, expectation, expected, only.as_deref(), name)
        };
        let mut portable = Vec::new();
        if let Some(expected) = &expectation.values {
            portable.push(compare(expected, &literal(name))?);
        }
        if let Some(holds) = &expectation.holds {
            let condition = self.plan.scope.to_cpp(holds, &names, Some(kind.scalar))?;
            let condition = only
                .as_ref()
                .map_or(condition.clone(), |only| format!("!({only}) || ({condition})"));
            portable.push(format!(
                "everywhere({}, {})",
                literal(&holds.to_string()),
                by_formula("bool", kind.components, len, &condition)
            ));
        }
        let documented = self.quirk.zip(quirk_key).and_then(|(quirk, key)| quirk.expects(key));
        let documented = documented.map(|expected| compare(expected, "nullptr")).transpose()?;
        for check in portable {
            self.lines.push(format!(
                "require({});",
                [Some(&check), documented.as_ref()].into_iter().flatten().join(",\n        ")
            ));
        }
        Ok(())
    }

    fn comparison(
        &self,
        id: BufferId,
        observed: &str,
        expectation: &Expectation,
        expected: &Expected,
        only: Option<&str>,
        name: &str,
    ) -> Result<String> {
        let &Buffer { kind, len, .. } = self.buffer(id);
        let (mut expected, compared) = self.expected(id, expected, only)?;
        let mut observed = observed.to_owned();
        if let Some(only) = only {
            let mask = by_formula("bool", kind.components, len, only);
            [observed, expected] =
                [observed, expected].map(|values| format!("masked({values}, {mask})"));
        }
        let agree = expectation
            .tolerance
            .map(|it| format!(", within({}u, {:?}, {:?})", it.ulp, it.abs, it.rel));
        let groups = format!("{compared}, {}", kind.components);
        match &agree {
            Some(agree) if expectation.unordered && kind.components > 1 => {
                observed = format!("paired({observed}, {expected}, {groups}{agree})")
            }
            _ if expectation.unordered => {
                [observed, expected] =
                    [observed, expected].map(|values| format!("sorted({values}, {groups})"))
            }
            _ => {}
        }
        Ok(format!("same({name}, {observed}, {expected}{})", agree.unwrap_or_default()))
    }

    /// The whole buffer as it should be, and how many of its elements `expected` itself gives.
    fn expected(
        &self,
        id: BufferId,
        expected: &Expected,
        only: Option<&str>,
    ) -> Result<(String, usize)> {
        let buffer @ &Buffer { kind, len, .. } = self.buffer(id);
        if let Some(formula) = expected.values().and_then(|values| self.formula(values, kind)) {
            // Where nothing is checked, the formula may reach past another buffer's end.
            let formula =
                only.map_or(formula.clone(), |only| format!("({only}) ? ({formula}) : 0"));
            return Ok((
                by_formula(&scalar_type(kind.scalar), kind.components, len, &formula),
                len,
            ));
        }
        let span = self.plan.buffers[id.0].span;
        self.require_same_in_every_round(&expected.expressions())?;
        let mut bytes = expected_elements(
            &self.plan.scope,
            buffer,
            expected,
            self.reference.get(&id).map(Vec::as_slice),
        )?;
        let given = bytes.len() / kind.size();
        match &buffer.contents {
            Some(initial) => bytes.extend(&initial[bytes.len()..]),
            None => bytes.resize(buffer.bytes(), POISON),
        }
        Ok((by_data(kind, &bytes, span)?, given))
    }

    /// Data that is written out can stand for an expression only if that gives the same each time.
    pub fn require_same_in_every_round(&self, exprs: &[&Expr]) -> Result {
        let varies = |expr: &&&Expr| {
            expr.results().next().is_some() || self.names.0.keys().any(|name| expr.mentions(name))
        };
        match exprs.iter().find(varies) {
            Some(expr) => Err(Diagnostic::new(
                &expr.span,
                "a reproducer cannot repeat this, since C++ lacks its type or function",
            )
            .into()),
            None => Ok(()),
        }
    }

    pub fn query(&mut self, instruction: &Instruction<'_>, question: &Question) -> Result {
        let step = instruction.step;
        let Action::Query { query, expect, holds } = &step.action else { return Ok(()) };
        self.lines.open("");
        let (kind, call) = self.asking(query, question)?;
        match call {
            Ok(call) => self
                .lines
                .push(format!("{kind} answer;\n{}", self.checked_call(instruction, &call)?)),
            Err(value) => self.lines.push(format!("{kind} answer = {value};")),
        }
        // Here the grain is a flag rather than a word.
        let equals = |expr: Option<&Expr>, value: Option<Constant>| match (value, expr) {
            (Some(Constant::Text(grain)), _) => Ok(format!("answer == {}", grain == "fine")),
            (_, Some(expr)) => self.operand(expr).map(|value| format!("answer == {value}")),
            (value, None) => Ok(format!("answer == {}", value.unwrap_or(Constant::Int(0)))),
        };
        let portable = match (expect, holds) {
            (Some(expect), _) => Some((
                format!("answer is {expect}"),
                equals(Some(expect), self.plan.scope.fold(expect, &self.names))?,
            )),
            (_, Some(holds)) => Some((
                holds.to_string(),
                self.plan.scope.to_cpp(holds, &self.names.with(&[ANSWER]), None)?,
            )),
            _ => None,
        };
        if let Some((claim, condition)) = portable {
            let documented =
                self.documented_value(step)?.map(|value| equals(None, Some(value))).transpose()?;
            let claim = literal(&step.name.iter().chain([&claim]).join(": "));
            self.lines.push(format!(
                "require(holds({claim}, {condition}){});",
                documented.map(|it| format!(", {it}")).unwrap_or_default()
            ));
        }
        self.lines.close();
        Ok(())
    }

    /// The type of the answer, and the call that sets `answer` or else its value.
    fn asking(
        &mut self,
        query: &Query,
        question: &Question,
    ) -> Result<(&'static str, std::result::Result<String, String>)> {
        let (kind, call) = match (query, question) {
            (Query::Address(pointer), _) => {
                return Ok(("Int", Err(format!("(size_t)({})", self.pointer(pointer)?))));
            }
            (Query::Grain(buffer), _) => {
                ("bool", format!("is_fine_grained(&answer, {})", self.pointer(buffer)?))
            }
            (_, Question::ReadMostly(id)) => {
                let (pointer, bytes) = (self.name_of(*id), self.buffer(*id).bytes());
                (
                    "int",
                    format!(
                        "hipMemRangeGetAttribute(&answer, sizeof answer, hipMemRangeAttributeReadMostly, {pointer}, {bytes})"
                    ),
                )
            }
            (_, Question::Done(Work::Event(event))) => {
                ("bool", format!("is_done(&answer, hipEventQuery({}))", self.event(*event)))
            }
            (_, Question::Done(Work::Stream(stream))) => (
                "bool",
                format!("is_done(&answer, hipStreamQuery({}))", self.stream(Some(*stream))),
            ),
            (_, Question::Elapsed(start, end)) => (
                "float",
                format!(
                    "hipEventElapsedTime(&answer, {}, {})",
                    self.event(*start),
                    self.event(*end)
                ),
            ),
            (_, Question::Priority(stream)) => {
                ("int", format!("hipStreamGetPriority({}, &answer)", self.stream(Some(*stream))))
            }
            (_, Question::KernelAttribute(query)) => ("int", self.attribute_query(*query)),
            _ => unreachable!("no step asks {question:?}"),
        };
        Ok((kind, Ok(call)))
    }

    fn attribute_query(
        &mut self,
        AttributeQuery { api, kernel, attribute, null_result }: AttributeQuery,
    ) -> String {
        let result = if null_result { "nullptr" } else { "&answer" };
        let attribute = format!("hipFunction_attribute({})", attribute.0);
        if api == QueryApi::Function {
            let kernel =
                kernel.map_or("nullptr".into(), |kernel| self.kernels.handle(kernel, None));
            return format!("hipFuncGetAttribute({result}, {attribute}, {kernel})");
        }
        self.kernels.module();
        let image = self.kernels.image();
        self.lines.push(format!(
            "hipLibrary_t library;\nhipKernel_t kernel = nullptr;\n\
             CHECK(hipLibraryLoadData(&library, {image}, nullptr, nullptr, 0, nullptr, nullptr, 0));"
        ));
        if let Some(kernel) = kernel {
            self.lines.push(format!(
                "CHECK(hipLibraryGetKernel(&kernel, library, {}));",
                self.kernels.symbol(kernel)
            ));
        }
        format!("hipKernelGetAttribute({result}, {attribute}, kernel, DEVICE)")
    }
}

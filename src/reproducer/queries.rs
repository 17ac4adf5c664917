//! What the program requires of the runtime itself: the status of a call, and the answer to a query.

use itertools::Itertools;

use super::cpp::{Snippet, literal};
use super::writer::{Result, Writer};
use crate::device::ErrorCode;
use crate::device::command::{AttributeQuery, QueryApi, Question, Work};
use crate::scenario::expr::{Constant, Expr};
use crate::scenario::plan::{ANSWER, Instruction};
use crate::scenario::recipe::{Action, Expected, ExpectedError, Query, Step, Values};

fn error_name(name: &str) -> String {
    match name.parse::<ErrorCode>() {
        // Only the newest headers have this one.
        Ok(code) if code.to_string() == "InvalidClusterSize" => "hipError_t(1054)".into(),
        Ok(code) => format!("hipError{code}"),
        Err(_) => "hipSuccess".into(),
    }
}

impl Writer<'_, '_, '_> {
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

    pub fn query(&mut self, instruction: &Instruction<'_>, question: &Question) -> Result {
        let step = instruction.step;
        let Action::Query { query, expect, holds } = &step.action else { return Ok(()) };
        self.lines.open("");
        let (kind, call) = self.asking(query, question)?;
        match call {
            Snippet::Call(call) => self
                .lines
                .push(format!("{kind} answer;\n{}", self.checked_call(instruction, &call)?)),
            Snippet::Plain(value) => self.lines.push(format!("{kind} answer = {value};")),
        }
        // A scenario expects "fine" or "coarse", but the program's answer is a `bool`.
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

    /// The one value that the quirk expects of this step instead.
    fn documented_value(&self, step: &Step) -> Result<Option<Constant>> {
        match self.quirk.zip(step.name.as_ref()).and_then(|(quirk, name)| quirk.expects(name)) {
            Some(Expected::Values(Values::Each(expr))) => self.plan.scope.evaluate(expr).map(Some),
            _ => Ok(None),
        }
    }

    /// The type of the answer, and the call that sets `answer` or else its value.
    fn asking(&mut self, query: &Query, question: &Question) -> Result<(&'static str, Snippet)> {
        let (kind, call) = match (query, question) {
            (Query::Address(pointer), _) => {
                return Ok((
                    "Int",
                    Snippet::Plain(format!("(size_t)({})", self.pointer(pointer)?)),
                ));
            }
            (Query::Grain(buffer), _) => {
                ("bool", format!("is_fine_grained(&answer, {})", self.pointer(buffer)?))
            }
            (_, Question::ReadMostly(id)) => {
                let pointer = self.name_of(*id);
                let bytes = self.buffer(*id).bytes();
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
        Ok((kind, Snippet::Call(call)))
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

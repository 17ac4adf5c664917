//! What the program requires of its buffers.

use itertools::Itertools;

use super::buffers::{by_data, by_formula};
use super::cpp::{literal, scalar_type};
use super::writer::{Result, Writer};
use crate::device::POISON;
use crate::device::command::{BufferId, Stream};
use crate::document::Diagnostic;
use crate::execute::expected_elements;
use crate::scenario::expr::{Buffer, CppNames, Expr};
use crate::scenario::recipe::{Expectation, Expected, Step};

const KERNEL_ATTRIBUTES: [(&str, &str); 5] = [
    ("kernel.registers", "NUM_REGS"),
    ("kernel.scratch", "LOCAL_SIZE_BYTES"),
    ("kernel.static_shared", "SHARED_SIZE_BYTES"),
    ("kernel.max_dynamic_shared", "MAX_DYNAMIC_SHARED_SIZE_BYTES"),
    ("kernel.max_threads", "MAX_THREADS_PER_BLOCK"),
];

impl Writer<'_, '_, '_> {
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
            let name = literal(&self.buffer(id).name);
            let pointer = self.name_of(id);
            let count = self.scalars_of(id);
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

    /// Writes the checks of one buffer. `quirk_key` is the name by which a quirk would refer to
    /// them.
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

    /// Refuses an expression that varies between rounds. It is for those that C++ cannot evaluate,
    /// whose values are written into the program as data.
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
}

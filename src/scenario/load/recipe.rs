//! The part of a file that says what a case does and how it is judged.

use std::path::Path;

use itertools::Itertools;

use super::{Result, ScenarioLoader, identifier};
use crate::device::ErrorCode;
use crate::document::{Diagnostic, Span};
use crate::scenario::data_file::DataFile;
use crate::scenario::expr::{Constant, Expr};
use crate::scenario::format::{self, At, Data, File, OneOrMany};
use crate::scenario::recipe::{
    Arg, ArgKind, BufferRecipe, Expectation, Expected, Field, FieldValue, Geometry, Measure, Quirk,
    RUNTIME_NAMES, Recipe, Rule, Template, Tolerance, Values,
};
use crate::scenario::{Axis, validate};
use crate::{Value, text};

/// The keys that say what a buffer must hold, which a buffer and a `check` step share.
pub(super) struct ExpectationKeys<'a> {
    pub expect: Option<&'a At<Data>>,
    pub holds: Option<&'a At<Value>>,
    pub tolerance: Option<&'a At<Tolerance>>,
    pub only: Option<&'a At<Value>>,
    pub unordered: Option<&'a At<bool>>,
}

/// What the arguments of one file have in common.
struct ArgContext<'a> {
    axes: &'a [Axis],
    buffers: Vec<&'a str>,
}

impl ArgContext<'_> {
    /// The text that was written for a key. By default it is `{axis}`, if there is such an axis.
    fn template(&self, written: Option<&At<String>>, axis: &str, span: &Span) -> Option<Template> {
        let has_axis = self.axes.iter().any(|known| known.name == axis);
        let written = written.map(|text| Template::new(text, &text.span()));
        written.or_else(|| has_axis.then(|| Template::new(&format!("{{{axis}}}"), span)))
    }

    fn kind(&self, written: Option<&At<String>>, owner: &At<String>) -> Result<Template> {
        self.template(written, "dtype", &owner.span()).ok_or_else(|| {
            Diagnostic::new(
                &owner.span(),
                format!("`{}` needs a `type`, since there is no dtype axis", **owner),
            )
        })
    }
}

impl ScenarioLoader<'_> {
    pub(super) fn recipe(
        &self,
        file: &File,
        axes: &[Axis],
        kernels: &[Template],
        kernel_span: Span,
    ) -> Result<Recipe> {
        check_one_way_to_run(file)?;
        let declared = || file.arg.iter().chain(&file.buffer);
        let buffers = declared().filter(|arg| arg.value.is_none() && arg.fields.is_none());
        let context = ArgContext { axes, buffers: buffers.map(|arg| arg.name.as_str()).collect() };
        let output =
            file.launch.iter().flat_map(|launch| &launch.expect_output).chain(&file.expect_output);
        let mut recipe = Recipe {
            procedure: file.procedure.as_deref().copied(),
            args: declared().map(|arg| self.arg(arg, &context)).try_collect()?,
            streams: file
                .streams
                .iter()
                .map(|(name, stream)| self.stream(name, stream))
                .try_collect()?,
            steps: self.steps(&file.step, None)?,
            expect_output: output
                .flat_map(OneOrMany::as_slice)
                .flat_map(|text| text.lines())
                .map_into()
                .collect(),
            checks: file
                .check
                .iter()
                .map(|it| self.rule(&it.that, &it.name, None))
                .try_collect()?,
            skips: file.skip.iter().map(|it| self.rule(&it.when, &it.why, None)).try_collect()?,
            hints: file
                .hint
                .iter()
                .map(|it| self.rule(&it.when, &it.why, it.source.as_ref()))
                .try_collect()?,
            quirks: file.quirk.iter().map(|quirk| self.quirk(quirk)).try_collect()?,
            allow: file.allow.clone(),
            measure: self.measure(&file.measure)?,
            kernel_span,
            ..Recipe::default()
        };
        if file.step.is_empty() && file.procedure.is_none() {
            let launch = file.launch.as_deref();
            let geometry = launch
                .map(|it| self.geometry(it.grid.as_ref(), it.block.as_ref(), it.shared.as_ref()));
            recipe.launch = Some(geometry.transpose()?.unwrap_or_default());
            recipe.steps = vec![self.only_launch(file, &kernels[0])?];
        }
        validate::check_args(&recipe, axes)?;
        recipe.order = validate::order(&recipe)?;
        recipe.variables = super::step::variables(&recipe);
        let expressions = recipe.expressions();
        let is_used = |name: &&str| {
            expressions.iter().any(|expr| expr.mentions(name))
                && !axes.iter().any(|axis| axis.name == *name)
        };
        let runtime_names = RUNTIME_NAMES.into_iter().filter(is_used).map_into().collect();
        let has_loops = expressions.iter().any(|expr| expr.has_sum())
            || recipe.all_steps().iter().any(|step| !step.counters.is_empty());
        Ok(Recipe { runtime_names, has_loops, ..recipe })
    }

    fn measure(&self, written: &format::Measure) -> Result<Measure> {
        Ok(Measure {
            step: written.step.as_ref().map(|name| (String::clone(name), name.span())),
            bytes: self.optional(written.bytes.as_ref())?,
            flops: self.optional(written.flops.as_ref())?,
            count: self.optional(written.count.as_ref())?,
            peak: self.optional(written.peak.as_ref())?,
            scale: self.optional(written.scale.as_ref())?,
            rank: written.rank.as_ref().map(|axes| (Vec::clone(axes), axes.span())),
        })
    }

    fn rule(&self, when: &At<Value>, says: &str, source: Option<&String>) -> Result<Rule> {
        Ok(Rule {
            when: self.expr(when, &when.span())?,
            says: says.split_whitespace().join(" "),
            source: source.cloned(),
            line: self.line(&when.span()),
        })
    }

    fn quirk(&self, quirk: &format::Quirk) -> Result<Quirk> {
        if let Some(release) = quirk.fixed_in.as_ref().filter(|_| !quirk.bug) {
            return Err(Diagnostic::new(
                &release.span(),
                "only a quirk with `bug = true` gets fixed",
            ));
        }
        let expected = |data: &At<Data>| match &**data {
            // An error's name needs no second pair of quotes.
            Data::Each(Value::Text(name))
                if name.starts_with(char::is_uppercase) && name.parse::<ErrorCode>().is_ok() =>
            {
                Ok(Expected::Values(Values::Each(Expr::constant(
                    Constant::Text(name.clone()),
                    data.span(),
                ))))
            }
            _ => self.expected(data),
        };
        let expect =
            quirk.expect.iter().map(|(name, data)| Ok((String::clone(name), expected(data)?)));
        Ok(Quirk {
            rule: self.rule(&quirk.when, &quirk.why, Some(&quirk.source))?,
            expect: expect.collect::<Result<_>>()?,
            required: quirk.required,
            is_bug: quirk.bug,
            fixed_in: quirk.fixed_in.as_deref().cloned(),
        })
    }

    fn arg(&self, arg: &format::Arg, context: &ArgContext<'_>) -> Result<Arg> {
        let name = identifier(&arg.name)?;
        let span = arg.name.span();
        let expectation = self.expectation(&ExpectationKeys {
            expect: arg.expect.as_ref(),
            holds: arg.holds.as_ref(),
            tolerance: arg.tolerance.as_ref(),
            only: arg.only.as_ref(),
            unordered: arg.unordered.as_ref(),
        })?;
        let buffer_key = [&arg.len, &arg.holds, &arg.gpu]
            .into_iter()
            .flatten()
            .map(At::span)
            .chain([&arg.init, &arg.expect].into_iter().flatten().map(At::span))
            .chain(arg.memory.iter().map(At::span))
            .chain(arg.allow.iter().map(At::span))
            .next();
        if let Some(stray) = buffer_key.filter(|_| arg.value.is_some() || arg.fields.is_some()) {
            return Err(Diagnostic::new(
                &stray,
                "this is for a buffer, but `value` or `fields` makes the argument something else",
            ));
        }
        let member = |field: &format::Field| {
            let value =
                self.field_value(&field.name, field.kind.as_ref(), &field.value, context)?;
            Ok(Field { name: format!("{name}.{}", identifier(&field.name)?), value })
        };
        let kind = match (&arg.value, &arg.fields) {
            (Some(_), Some(_)) => {
                return Err(Diagnostic::new(
                    &span,
                    "an argument has `value` or `fields`, not both",
                ));
            }
            (Some(value), None) => ArgKind::Scalar(Field {
                name: name.clone(),
                value: self.field_value(&arg.name, arg.kind.as_ref(), value, context)?,
            }),
            (None, Some(fields)) => {
                ArgKind::Struct(fields.iter().map(member).collect::<Result<_>>()?)
            }
            (None, None) => ArgKind::Buffer(Box::new(BufferRecipe {
                line: self.line(&span),
                kind: context.kind(arg.kind.as_ref(), &arg.name)?,
                memory: context
                    .template(arg.memory.as_ref(), "memory", &span)
                    .unwrap_or_else(|| Template::new("device", &span)),
                gpu: self.optional(arg.gpu.as_ref())?,
                len: self.optional(arg.len.as_ref())?,
                init: arg.init.as_ref().map(|data| self.values(data)).transpose()?,
                expectation,
                allow: arg.allow.as_deref().cloned().unwrap_or_default(),
            })),
        };
        Ok(Arg { name, span, kind })
    }

    fn field_value(
        &self,
        name: &At<String>,
        kind: Option<&At<String>>,
        value: &At<Data>,
        context: &ArgContext<'_>,
    ) -> Result<FieldValue> {
        let names_buffer = |expr: &Expr| {
            expr.pointer_bases().iter().any(|base| context.buffers.contains(&&*base.text))
        };
        let is_pointer_type =
            kind.map(|kind| **kind == "pointer" || kind.trim_end().ends_with('*'));
        match self.values(value)? {
            Values::Each(expr) if is_pointer_type.unwrap_or_else(|| names_buffer(&expr)) => {
                Ok(FieldValue::Pointer(expr))
            }
            values => Ok(FieldValue::Data { kind: context.kind(kind, name)?, values }),
        }
    }

    pub(super) fn expectation(&self, keys: &ExpectationKeys<'_>) -> Result<Expectation> {
        let &ExpectationKeys { expect, holds, tolerance, only, unordered } = keys;
        let needs_expect = tolerance.map(At::span).or(unordered.map(At::span));
        let stray = needs_expect.or(only.map(At::span).filter(|_| holds.is_none()));
        if let Some(stray) = stray.filter(|_| expect.is_none()) {
            return Err(Diagnostic::new(&stray, "this has no effect without `expect`"));
        }
        let is_bound = |bound: f64| (0.0..f64::INFINITY).contains(&bound);
        if let Some(tolerance) = tolerance.filter(|it| !is_bound(it.abs) || !is_bound(it.rel)) {
            return Err(Diagnostic::new(
                &tolerance.span(),
                "a tolerance must be finite and not negative",
            ));
        }
        Ok(Expectation {
            values: expect.map(|data| self.expected(data)).transpose()?,
            holds: self.optional(holds)?,
            tolerance: tolerance.map(|it| **it),
            only: self.optional(only)?,
            unordered: unordered.is_some_and(|it| **it),
        })
    }

    pub(super) fn geometry(
        &self,
        grid: Option<&At<OneOrMany<Value>>>,
        block: Option<&At<OneOrMany<Value>>>,
        shared: Option<&At<Value>>,
    ) -> Result<Geometry> {
        Ok(Geometry {
            grid: self.dim(grid)?,
            block: self.dim(block)?,
            shared: self.optional(shared)?,
        })
    }

    pub(super) fn expected(&self, data: &At<Data>) -> Result<Expected> {
        let span = data.span();
        match &**data {
            Data::SameAs { same_as } if same_as == "host" => Ok(Expected::Host(span)),
            Data::SameAs { same_as } => {
                Err(Diagnostic::new(&span, text::unknown("reference", same_as, ["host"])))
            }
            Data::Kept { keep, condition } => Ok(Expected::Kept {
                value: self.expr(keep, &span)?,
                condition: self.expr(condition, &span)?,
            }),
            _ => {
                let mut values = self.values(data)?;
                if let Values::File(file) = &mut values {
                    file.is_expected = true;
                }
                Ok(Expected::Values(values))
            }
        }
    }

    pub(super) fn values(&self, data: &At<Data>) -> Result<Values> {
        let span = data.span();
        match &**data {
            Data::Each(value) => self.expr(value, &span).map(Values::Each),
            Data::List(items) => Ok(Values::List(
                items
                    .iter()
                    .flat_map(OneOrMany::as_slice)
                    .map(|item| self.expr(item, &span))
                    .try_collect()?,
                span,
            )),
            Data::File { file } => {
                let folder = self.beside(Path::new(""));
                let name = file.to_string_lossy();
                // The span covers the whole inline table, and the name starts at its first quote.
                let quoted = self.document.text[span.clone()].find(['"', '\'']).unwrap_or(0);
                let name = Template::new(&name, &(span.start + quoted..span.end));
                Ok(Values::File(DataFile::new(&folder, name, span)))
            }
            Data::SameAs { .. } | Data::Kept { .. } => {
                Err(Diagnostic::new(&span, "only `expect` can be written this way"))
            }
        }
    }

    fn dim(&self, sizes: Option<&At<OneOrMany<Value>>>) -> Result<Vec<Expr>> {
        let Some(sizes) = sizes else { return Ok(Vec::new()) };
        if !(1..=3).contains(&sizes.as_slice().len()) {
            return Err(Diagnostic::new(&sizes.span(), "expected one, two or three sizes"));
        }
        sizes.as_slice().iter().map(|size| self.expr(size, &sizes.span())).collect()
    }
}

/// A scenario is a procedure, or steps, or one launch. Keys for another of those would be ignored.
fn check_one_way_to_run(file: &File) -> Result<()> {
    let launch = file.launch.as_ref().map(At::span);
    let declared = file.arg.iter().chain(&file.buffer).next().map(At::span);
    let step = file.step.first().map(At::span);
    if let Some(span) =
        launch.clone().or(declared).or(step.clone()).filter(|_| file.procedure.is_some())
    {
        return Err(Diagnostic::new(
            &span,
            "a procedure makes its own calls, so this would have no effect",
        ));
    }
    if let Some(span) = launch.filter(|_| step.is_some()) {
        return Err(Diagnostic::new(
            &span,
            "[launch] is for a scenario without steps; give each step its own sizes",
        ));
    }
    match file.buffer.iter().find(|buffer| buffer.value.is_some() || buffer.fields.is_some()) {
        Some(value) => Err(Diagnostic::new(
            &value.name.span(),
            "a scalar or a struct goes in [[arg]], not [[buffer]]",
        )),
        None => Ok(()),
    }
}

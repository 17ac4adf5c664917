//! The part of a file that says how a case is launched and judged.

use itertools::Itertools;

use super::{Loader, Result, identifier};
use crate::document::{Mistake, Span};
use crate::scenario::axis::Template;
use crate::scenario::expr::Expr;
use crate::scenario::format::{self, At, Data, File, OneOrMany};
use crate::scenario::recipe::{
    Arg, BufferRecipe, Expected, Field, Quirk, Recipe, Rule, Shape, Values,
};
use crate::scenario::{Axis, validate};
use crate::{Value, text};

impl Loader<'_> {
    pub(super) fn recipe(&self, file: &File, axes: &[Axis], kernel_span: Span) -> Result<Recipe> {
        let rule = |when: &At<Value>, says: &String, source: Option<&String>| {
            Ok(Rule {
                when: self.expr(when, &when.span())?,
                says: says.split_whitespace().join(" "),
                source: source.cloned(),
            })
        };
        let quirk = |quirk: &format::Quirk| {
            let expect = quirk
                .expect
                .iter()
                .map(|(name, data)| Ok((String::clone(name), self.expected(data)?)))
                .collect::<Result<_>>()?;
            Ok(Quirk {
                rule: rule(&quirk.when, &quirk.why, Some(&quirk.source))?,
                expect,
                required: quirk.required,
            })
        };
        let mut recipe = Recipe {
            procedure: file.procedure.as_deref().copied(),
            args: file.arg.iter().map(|arg| self.arg(arg, axes)).collect::<Result<_>>()?,
            checks: file
                .check
                .iter()
                .map(|check| rule(&check.that, &check.name, None))
                .collect::<Result<_>>()?,
            skips: file
                .skip
                .iter()
                .map(|skip| rule(&skip.when, &skip.why, None))
                .collect::<Result<_>>()?,
            hints: file
                .hint
                .iter()
                .map(|hint| rule(&hint.when, &hint.why, hint.source.as_ref()))
                .collect::<Result<_>>()?,
            quirks: file.quirk.iter().map(quirk).collect::<Result<_>>()?,
            kernel_span,
            ..Recipe::default()
        };
        if let Some(launch) = &file.launch {
            recipe.grid = self.dim(launch.grid.as_ref())?;
            recipe.block = self.dim(launch.block.as_ref())?;
            recipe.shared = self.optional(launch.shared.as_ref())?;
            let error = launch.expect_error.as_ref();
            recipe.expect_error = error
                .map(|name| name.parse().map_err(|why: String| Mistake::new(&name.span(), why)))
                .transpose()?;
            recipe.expect_output = launch
                .expect_output
                .iter()
                .flat_map(OneOrMany::as_slice)
                .flat_map(|text| text.lines())
                .map(str::to_owned)
                .collect();
        }
        validate::check_args(&recipe, axes)?;
        recipe.order = validate::order(&recipe)?;
        Ok(recipe)
    }

    fn arg(&self, arg: &At<format::Arg>, axes: &[Axis]) -> Result<Arg> {
        let (name, span) = (identifier(&arg.name)?, arg.name.span());
        let from_axis = |given: &Option<At<String>>, axis: &str| match given {
            Some(text) => Some(Template { text: String::clone(text), span: text.span() }),
            None => axes
                .iter()
                .any(|known| known.name == axis)
                .then(|| Template { text: format!("{{{axis}}}"), span: span.clone() }),
        };
        let kind = |given: &Option<At<String>>, of: &At<String>| {
            from_axis(given, "dtype").ok_or_else(|| {
                Mistake::new(
                    &of.span(),
                    format!("`{}` needs a `type`, since there is no dtype axis", **of),
                )
            })
        };
        let buffer_keys = [
            arg.len.as_ref().map(At::span),
            arg.init.as_ref().map(At::span),
            arg.expect.as_ref().map(At::span),
            arg.memory.as_ref().map(At::span),
        ];
        let check_keys = [
            arg.tolerance.as_ref().map(At::span),
            arg.only.as_ref().map(At::span),
            arg.unordered.as_ref().map(At::span),
        ];
        if let Some(stray) = buffer_keys
            .iter()
            .flatten()
            .next()
            .filter(|_| arg.value.is_some() || arg.fields.is_some())
        {
            return Err(Mistake::new(
                stray,
                "this is for a buffer, but `value` or `fields` makes the argument something else",
            ));
        }
        if let Some(stray) = check_keys.iter().flatten().next().filter(|_| arg.expect.is_none()) {
            return Err(Mistake::new(stray, "this has no effect without `expect`"));
        }
        if let Some(tolerance) = arg
            .tolerance
            .as_ref()
            .filter(|it| ![it.abs, it.rel].iter().all(|bound| (0.0..f64::INFINITY).contains(bound)))
        {
            return Err(Mistake::new(
                &tolerance.span(),
                "a tolerance must be finite and not negative",
            ));
        }
        let field = |field: &format::Field| {
            Ok(Field {
                name: format!("{name}.{}", identifier(&field.name)?),
                kind: kind(&field.kind, &field.name)?,
                value: self.values(&field.value)?,
            })
        };
        let shape = match (&arg.value, &arg.fields) {
            (Some(_), Some(_)) => {
                return Err(Mistake::new(&span, "an argument has `value` or `fields`, not both"));
            }
            (Some(value), None) => Shape::Scalar(Field {
                name: name.clone(),
                kind: kind(&arg.kind, &arg.name)?,
                value: self.values(value)?,
            }),
            (None, Some(fields)) => Shape::Struct(fields.iter().map(field).collect::<Result<_>>()?),
            (None, None) => Shape::Buffer(Box::new(BufferRecipe {
                kind: kind(&arg.kind, &arg.name)?,
                memory: from_axis(&arg.memory, "memory")
                    .unwrap_or_else(|| Template { text: "device".into(), span: span.clone() }),
                len: self.optional(arg.len.as_ref())?,
                init: arg.init.as_ref().map(|data| self.values(data)).transpose()?,
                expect: arg.expect.as_ref().map(|data| self.expected(data)).transpose()?,
                tolerance: arg.tolerance.as_deref().copied(),
                only: self.optional(arg.only.as_ref())?,
                unordered: arg.unordered.as_deref() == Some(&true),
            })),
        };
        Ok(Arg { name, span, shape })
    }

    fn expected(&self, data: &At<Data>) -> Result<Expected> {
        let span = data.span();
        match &**data {
            Data::SameAs { same_as } if same_as == "host" => Ok(Expected::Host(span)),
            Data::SameAs { same_as } => {
                Err(Mistake::new(&span, text::unknown("reference", same_as, ["host"])))
            }
            Data::Kept { keep, condition } => Ok(Expected::Kept {
                value: self.expr(keep, &span)?,
                condition: self.expr(condition, &span)?,
            }),
            _ => self.values(data).map(Expected::Values),
        }
    }

    fn values(&self, data: &At<Data>) -> Result<Values> {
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
            Data::File { file } => Ok(Values::File(self.beside(file), span)),
            Data::SameAs { .. } | Data::Kept { .. } => {
                Err(Mistake::new(&span, "only `expect` can be written this way"))
            }
        }
    }

    fn dim(&self, sizes: Option<&At<OneOrMany<Value>>>) -> Result<Vec<Expr>> {
        let Some(sizes) = sizes else { return Ok(Vec::new()) };
        if !(1..=3).contains(&sizes.as_slice().len()) {
            return Err(Mistake::new(&sizes.span(), "expected one, two or three sizes"));
        }
        sizes.as_slice().iter().map(|size| self.expr(size, &sizes.span())).collect()
    }
}

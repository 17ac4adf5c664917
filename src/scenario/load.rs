//! From a file as it is written to a [`Scenario`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::axis::Template;
use super::expr::{Constant, Expr, Fault};
use super::format::{self, At, AxisValues, Data, File, OneOrMany};
use super::recipe::{Arg, BufferRecipe, Expected, Field, Quirk, Recipe, Rule, Shape, Values};
use super::{Axis, MAX_CASES, Origin, Scenario, Type, validate};
use crate::compile::{Code, Input, Source};
use crate::document::{Document, FileError, Mistake, Span};
use crate::{Value, text};

pub(super) const MAX_CODE_OBJECT: u64 = 256 << 20;

type Result<T> = std::result::Result<T, Mistake>;

impl Scenario {
    pub fn load(path: &Path, origin: Origin) -> std::result::Result<Arc<Self>, FileError> {
        let document = match origin {
            Origin::BuiltIn => Document {
                path: path.to_owned(),
                text: origin.files().read(path).map_err(|error| FileError::new(path, error))?,
            },
            _ => Document::read(path)?,
        };
        Self::parse(document, origin)
    }

    pub fn parse(document: Document, origin: Origin) -> std::result::Result<Arc<Self>, FileError> {
        let document = Arc::new(document);
        let read = || {
            let scenario = Arc::new(
                Loader { document: &document, origin }
                    .scenario(&toml::from_str(&document.text)?)?
                    .stamped(),
            );
            // The tests validate the built-in scenarios, so that starting up need not.
            if origin != Origin::BuiltIn {
                validate::validate(&scenario)?;
            }
            Ok(scenario)
        };
        read().map_err(|mistake| document.explain(&mistake))
    }

    /// Says where in the file a case went wrong.
    pub fn explain(&self, fault: &Fault) -> String {
        match fault {
            Fault::Mistake(mistake) => self.document.explain(mistake).summary,
            other => other.to_string(),
        }
    }
}

struct Loader<'a> {
    document: &'a Arc<Document>,
    origin: Origin,
}

impl Loader<'_> {
    fn scenario(&self, file: &File) -> Result<Scenario> {
        let axes = axes(file)?;
        let kernel_span = file.kernel.as_ref().map_or(0..0, At::span);
        let kernels = file.kernel.iter().flat_map(|kernel| kernel.as_slice());
        let kernels = kernels
            .map(|name| Template { text: name.trim().to_owned(), span: kernel_span.clone() })
            .collect_vec();
        if file.procedure.is_none() && kernels.len() != 1 {
            return Err(Mistake::new(
                &kernel_span,
                "a scenario names one kernel, as in `kernel = \"add\"`",
            ));
        }
        let (options, folders) = self.options(file)?;
        let (code_path, input) = if kernels.is_empty() {
            None
        } else {
            Some(self.input(file, &folders, &kernel_span)?)
        }
        .unzip();
        let defines: Vec<_> = file
            .defines
            .iter()
            .map(|(name, value)| Ok((identifier(name)?, self.definition(value, &axes)?)))
            .collect::<Result<_>>()?;
        Ok(Scenario {
            name: self.document.path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            summary: file.summary.clone(),
            origin: self.origin,
            document: Arc::clone(self.document),
            only_when_named: file.only_when_named,
            recipe: Arc::new(self.recipe(file, &axes, kernel_span)?),
            defines,
            omit: self.optional(file.omit.as_ref())?,
            skip_if_uncompilable: file.skip_if_uncompilable,
            stamps: Vec::new(),
            axes,
            input,
            code_path,
            kernels,
            options,
        })
    }

    /// A macro's value. A type's name, which would be no variable, stands for that type.
    fn definition(&self, value: &At<Value>, axes: &[Axis]) -> Result<Expr> {
        let text = value.to_string();
        let is_axis = axes.iter().any(|axis| axis.name == text);
        match text
            .parse::<Type>()
            .ok()
            .filter(|kind| !is_axis && (kind.to_string() == text || kind.cpp() == text))
        {
            Some(kind) => Ok(Expr::constant(Constant::Text(kind.cpp()), value.span())),
            None => self.expr(value, &value.span()),
        }
    }

    fn beside(&self, relative: &Path) -> PathBuf {
        self.document
            .path
            .parent()
            .map_or_else(|| relative.to_owned(), |folder| folder.join(relative))
    }

    /// Headers are pasted in before compiling, so `-I` among the options means the same as `include`.
    fn options(&self, file: &File) -> Result<(Vec<String>, Vec<PathBuf>)> {
        let (mut options, mut folders) = (Vec::new(), Vec::new());
        for folder in &file.include {
            folders.push(self.beside(folder));
            if !self.beside(folder).is_dir() {
                return Err(Mistake::new(
                    &folder.span(),
                    format!("{} is not a folder", self.beside(folder).display()),
                ));
            }
        }
        let mut written = file.options.iter().flat_map(|options| options.as_slice());
        while let Some(option) = written.next() {
            match option.strip_prefix("-I").map(str::trim) {
                Some("") => {
                    folders.extend(written.next().map(|folder| self.beside(folder.as_ref())))
                }
                Some(folder) => folders.push(self.beside(folder.as_ref())),
                None => options
                    .extend(split_option(option, &file.options.as_ref().map_or(0..0, At::span))?),
            }
        }
        Ok((options, folders))
    }

    fn input(
        &self,
        file: &File,
        folders: &[PathBuf],
        kernel_span: &Span,
    ) -> Result<(PathBuf, Arc<Input>)> {
        let named = file.code_object.as_ref().or(file.source.as_ref());
        let span = named.map_or(kernel_span.clone(), At::span);
        let path = named
            .map_or_else(|| self.document.path.with_extension("hip"), |path| self.beside(path));
        let code = match &file.code_object {
            Some(_)
                if file.source.is_some() || file.options.is_some() || !file.defines.is_empty() =>
            {
                return Err(Mistake::new(
                    &span,
                    "a code object is already compiled, so it takes no `source`, `options` or `defines`",
                ));
            }
            Some(_) => text::read_bytes(&path, MAX_CODE_OBJECT).map(Code::Prebuilt),
            None => Source::load(self.origin.files(), &path, folders, file.prelude.unwrap_or(true))
                .map(Code::Source),
        };
        let code = code.map_err(|error| {
            Mistake::new(&span, format!("cannot read {}: {error}", path.display()))
        })?;
        Ok((path, Input::new(code)))
    }

    fn recipe(&self, file: &File, axes: &[Axis], kernel_span: Span) -> Result<Recipe> {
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

    fn optional(&self, value: Option<&At<Value>>) -> Result<Option<Expr>> {
        value.map(|value| self.expr(value, &value.span())).transpose()
    }

    /// `span` is that of the whole TOML value. Without escapes, the text stands in it as it is.
    fn expr(&self, value: &Value, span: &Span) -> Result<Expr> {
        let Value::Text(text) = value else {
            return Ok(Expr::constant(value.into(), span.clone()));
        };
        let within = self.document.text.get(span.clone()).and_then(|raw| raw.find(text.as_str()));
        Expr::parse(text, span.start + within.unwrap_or(1))
    }
}

fn axes(file: &File) -> Result<Vec<Axis>> {
    let mut cases = 1_usize;
    let axis = |(name, written): (&At<String>, &At<AxisValues>)| {
        let (name, span) = (identifier(name)?, written.span());
        let (values, options) = match &**written {
            AxisValues::Values(values) => (values.as_slice().to_vec(), Vec::new()),
            AxisValues::Options(table) => {
                let split = |options: &OneOrMany<String>| {
                    options
                        .as_slice()
                        .iter()
                        .map(|option| split_option(option, &span))
                        .flatten_ok()
                        .collect()
                };
                (
                    table.keys().map(|name| name.as_str().into()).collect(),
                    table.values().map(split).collect::<Result<_>>()?,
                )
            }
        };
        cases = cases.saturating_mul(values.len());
        if !(1..=MAX_CASES).contains(&cases) {
            let why = if cases == 0 {
                "an axis needs at least one value".into()
            } else {
                format!("a scenario may have at most {MAX_CASES} cases")
            };
            return Err(Mistake::new(&span, why));
        }
        let values: Vec<_> = values
            .iter()
            .map(|value| Axis::normalise(&name, value))
            .try_collect()
            .map_err(|why| Mistake::new(&span, why))?;
        match values.iter().map(Value::to_string).duplicates().next() {
            Some(twice) => Err(Mistake::new(&span, format!("`{twice}` is listed twice"))),
            None => Ok(Axis {
                name,
                declared: values.len(),
                values: values.into_iter().collect(),
                options,
            }),
        }
    };
    file.axes.iter().map(axis).collect()
}

/// `"-O1 -ffast-math"` is two options, as it would be in a shell. A macro's value is left whole.
fn split_option(option: &str, span: &Span) -> Result<Vec<String>> {
    let whole = option.starts_with("-D") && !option.contains(" -");
    let words = if whole {
        vec![option.to_owned()]
    } else {
        option.split_whitespace().map(str::to_owned).collect()
    };
    // The cache could not see the files that these bring in.
    match words.iter().find(|word| {
        ["-I", "-i", "--include", "--pre-include", "-Wp,", "@"]
            .iter()
            .any(|it| word.starts_with(it))
    }) {
        Some(word) => Err(Mistake::new(
            span,
            format!(
                "`{word}` cannot be used here; name folders in `include`, and headers with #include"
            ),
        )),
        None => Ok(words),
    }
}

fn identifier(name: &At<String>) -> Result<String> {
    let legal = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !legal {
        return Err(Mistake::new(
            &name.span(),
            "a name has only letters, digits and _, and does not start with a digit",
        ));
    }
    if **name == "i" {
        return Err(Mistake::new(
            &name.span(),
            "`i` is the element in expressions; choose another name",
        ));
    }
    Ok(String::clone(name))
}

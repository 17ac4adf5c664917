//! From a file as it is written to a [`Scenario`].

mod migrate;
mod recipe;
mod step;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Constant, EvalError, Expr};
use super::format::{At, AxisValues, File, OneOrMany};
use super::recipe::Action;
use super::template::Template;
use super::{Axis, MAX_CASES, Origin, Scenario, Type, validate};
use crate::Value;
use crate::compile::{Binary, Code, Input, Source};
use crate::document::{Diagnostic, Document, FileError, Span};

type Result<T> = std::result::Result<T, Diagnostic>;

impl Scenario {
    pub fn load(path: &Path, origin: Origin) -> std::result::Result<Arc<Self>, FileError> {
        let document = match origin {
            Origin::BuiltIn => Document {
                path: path.to_owned(),
                text: origin.files().read(path).map_err(|error| FileError::new(path, error))?,
            },
            _ => migrate::to_current_format(Document::read(path)?),
        };
        Self::parse(document, origin)
    }

    fn parse(document: Document, origin: Origin) -> std::result::Result<Arc<Self>, FileError> {
        let document = Arc::new(document);
        let read = || {
            let scenario = Arc::new(
                ScenarioLoader::new(&document, origin)
                    .scenario(&toml::from_str(&document.text)?)?
                    .stamped(),
            );
            // The tests validate the built-in scenarios, so that starting up need not.
            if origin != Origin::BuiltIn {
                validate::validate(&scenario)?;
            }
            Ok(scenario)
        };
        read().map_err(|diagnostic| document.explain(&diagnostic))
    }

    /// Says where in the file a case went wrong.
    pub fn explain(&self, error: &EvalError) -> String {
        match error {
            EvalError::Invalid(diagnostic) => self.document.explain(diagnostic).summary,
            other => other.to_string(),
        }
    }
}

struct ScenarioLoader<'a> {
    document: &'a Arc<Document>,
    origin: Origin,
    line_starts: Vec<usize>,
}

impl<'a> ScenarioLoader<'a> {
    fn new(document: &'a Arc<Document>, origin: Origin) -> Self {
        let after_breaks = document.text.match_indices('\n').map(|(at, _)| at + 1);
        Self { document, origin, line_starts: [0].into_iter().chain(after_breaks).collect() }
    }

    fn scenario(&self, file: &File) -> Result<Scenario> {
        let axes = axes(file)?;
        let kernel_span = file.kernel.as_ref().map_or(0..0, At::span);
        let kernels = file.kernel.iter().flat_map(|kernel| kernel.as_slice());
        let kernels = kernels
            .map(|name| Template { text: name.trim().to_owned(), span: kernel_span.clone() })
            .collect_vec();
        if file.procedure.is_none() && file.step.is_empty() && kernels.len() != 1 {
            return Err(Diagnostic::new(
                &kernel_span,
                "a scenario names one kernel, as in `kernel = \"add\"`, or else has steps",
            ));
        }
        let recipe = self.recipe(file, &axes, &kernels, kernel_span.clone())?;
        let first_launch = recipe.all_steps().into_iter().find_map(|step| match &step.action {
            Action::Launch(launch) => Some(&launch.kernel.span),
            _ => None,
        });
        let named_code = file.source.as_ref().or(file.code_object.as_ref()).map(At::span);
        let code_span =
            kernels.first().map(|kernel| &kernel.span).or(first_launch).or(named_code.as_ref());
        let (options, folders) = self.options(file)?;
        let (code_path, input) =
            code_span.map(|span| self.input(file, &folders, span)).transpose()?.unzip();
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
            data_paths: recipe.data_files().flat_map(|file| file.paths(&axes)).collect(),
            recipe: Arc::new(recipe),
            defines,
            omit: self.optional(file.omit.as_ref())?,
            skip_if_uncompilable: file.skip_if_uncompilable,
            stamps: Vec::new(),
            axes,
            input,
            code_path,
            bare: None,
            kernels,
            options,
        })
    }

    /// Parses a value in `defines`. A type's name such as `float` means that type, not a variable.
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

    /// hipscope finds the headers itself, so `-I` among the options means the same as `include`.
    fn options(&self, file: &File) -> Result<(Vec<String>, Vec<PathBuf>)> {
        let mut options = Vec::new();
        let mut folders = Vec::new();
        for folder in &file.include {
            folders.push(self.beside(folder));
            if !self.beside(folder).is_dir() {
                return Err(Diagnostic::new(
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
        let join = |option: String, next: String| {
            if option == "-D" || option == "-U" { Ok(option + &next) } else { Err((option, next)) }
        };
        Ok((options.into_iter().coalesce(join).collect(), folders))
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
                return Err(Diagnostic::new(
                    &span,
                    "a code object is already compiled, so it takes no `source`, `options` or `defines`",
                ));
            }
            Some(_) => Binary::open(&path).map(Code::Prebuilt),
            None => Source::load(self.origin.files(), &path, folders, file.prelude.unwrap_or(true))
                .map(Code::Source),
        };
        let code = code.map_err(|error| {
            Diagnostic::new(&span, format!("cannot read {}: {error}", path.display()))
        })?;
        Ok((path, Input::new(code)))
    }

    fn line(&self, span: &Span) -> u32 {
        self.line_starts.partition_point(|start| *start <= span.start) as u32
    }

    fn optional(&self, value: Option<&At<Value>>) -> Result<Option<Expr>> {
        value.map(|value| self.expr(value, &value.span())).transpose()
    }

    /// Parses an expression. `span` covers the whole TOML value with its quotes, so the text is
    /// looked for inside it, to make errors point to the right column.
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
        let name_span = name.span();
        let name = identifier(name)?;
        let span = written.span();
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
            return Err(Diagnostic::new(&span, why));
        }
        let values: Vec<_> = values
            .iter()
            .map(|value| Axis::normalise(&name, value))
            .try_collect()
            .map_err(|why| Diagnostic::new(&span, why))?;
        match values.iter().map(Value::to_string).duplicates().next() {
            Some(twice) => Err(Diagnostic::new(&span, format!("`{twice}` is listed twice"))),
            None => Ok(Axis {
                name,
                span: name_span,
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
    // The cache would not notice changes in the files that these options bring in.
    match words.iter().find(|word| {
        ["-I", "-i", "--include", "--pre-include", "-Wp,", "@"]
            .iter()
            .any(|it| word.starts_with(it))
    }) {
        Some(word) => Err(Diagnostic::new(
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
        return Err(Diagnostic::new(
            &name.span(),
            "a name has only letters, digits and _, and does not start with a digit",
        ));
    }
    if **name == "i" {
        return Err(Diagnostic::new(
            &name.span(),
            "`i` is the element in expressions; choose another name",
        ));
    }
    Ok(String::clone(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_damaged_scenario_is_read_or_refused(
            at in 0..900_usize,
            cut in 0..12_usize,
            patch in r#"[-0-9a-z"'\[\]{}=.,\n é*]{0,10}"#,
        ) {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/template/new.toml");
            let mut document = Document::read(path.as_ref()).unwrap();
            let [start, end] = [at, at + cut].map(|at| document.text.floor_char_boundary(at));
            document.text.replace_range(start..end, &patch);
            match Scenario::parse(document, Origin::Path) {
                Ok(scenario) => proptest::prop_assert!(scenario.case_count() > 0),
                Err(problem) => proptest::prop_assert!(problem.summary.contains("new.toml:")),
            }
        }
    }
}

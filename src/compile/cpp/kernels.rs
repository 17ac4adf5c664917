//! The kernels that a source defines, and how its own code launches them.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use super::arithmetic::Integer;
use super::declarations::{Declaration, Outline};
use super::frame::{
    Call, Code, Frame, MAX_DEPTH, Parameter, arguments, guessed_type, template_arguments,
};
use super::history::History;
use super::lambdas::Lambda;
use super::launches::{Calls, Launch, Ranges};
use super::lexer::{Spliced, is_word};
use super::preprocessor::{Branches, Files, preprocess};
use super::source_kernel::{SourceKernel, SourceParameter};
use super::types::CppType;
use super::values::Values;
use super::{pointers, structs};
use crate::compile::Source;

impl SourceParameter {
    /// With what `argument` gives to a float or a pointer.
    fn new(name: &str, kind: CppType, argument: Option<&Code<'_>>, values: &Values) -> Self {
        let pointer = argument.filter(|_| matches!(kind, CppType::Pointer(_)));
        let target = pointer.map(pointers::target).unwrap_or_default();
        let add = |sum, code| Some(Integer::binary("+", sum, values.integer(code)?));
        Self {
            offset: target.offsets.iter().try_fold(Integer::Literal(0), add),
            name: name.to_owned(),
            kind,
            integer: target.size.and_then(|size| values.integer(&size)),
            float: argument.and_then(|code| values.float(code)),
            is_accumulator: false,
            identity: target.identity,
            fields: Vec::new(),
        }
    }

    /// The members of `argument`, a struct with these `fields`.
    fn members(argument: &Code<'_>, fields: &[(String, CppType)], values: &Values) -> Vec<Self> {
        let member = |(name, kind): &(String, CppType)| {
            let history = structs::member(argument, fields, name);
            let number = history.as_ref().filter(|_| matches!(kind, CppType::Named(_)));
            let integer = number.and_then(|history| values.outcome(name, history, 0));
            let given = history.and_then(History::unchanged);
            let member = Self::new(name, kind.clone(), given.as_ref(), values);
            Self { integer: integer.or(member.integer), ..member }
        };
        fields.iter().map(member).collect()
    }
}

impl Source {
    /// Of the compiler's `options`, those that define macros count. A kernel that is `wanted` with
    /// template arguments is described with those, whatever the launches have.
    pub fn kernels(&self, options: &[String], wanted: Option<&str>) -> Vec<SourceKernel> {
        let files = Files::new(self, options);
        let program = preprocess(&files, Branches::Likely);
        let mut tokens = program.tokens.iter().map(AsRef::as_ref).collect_vec();
        let outline = Outline::new(&tokens);
        let wanted = Spliced::new(wanted.unwrap_or_default());
        let wanted_start = tokens.len();
        tokens.extend(wanted.tokens().map(|token| token.text));
        let place = |index: usize| {
            let (file, line) = self.line_at(program.origins[index].end);
            format!("{file}:{line}")
        };

        let globals = &outline.declarations[..];
        let mut kernels = IndexMap::<String, SourceKernel>::new();
        let calls = Calls::new(&tokens, globals);
        let defined = defined_kernels(&tokens, globals);
        let overload_counts = defined.iter().map(|it| (&it.namespaces, it.names[0])).counts();
        for &function in &defined {
            let is_overloaded = overload_counts[&(&function.namespaces, function.names[0])] > 1;
            let frame = Frame { tokens: &tokens, globals, function, call: None };
            let mut launches = calls.launches(&frame);
            launches.retain(|launch| !is_overloaded || launch.fits_parameters());
            if launches.is_empty() {
                launches.push(Launch {
                    kernel: frame.clone(),
                    at: None,
                    configuration: Vec::new(),
                    is_cooperative: false,
                });
            }
            let named = (wanted_start..tokens.len()).find(|it| tokens[*it] == function.names[0]);
            let chosen = named.map(|name| template_arguments(&tokens, name).0).unwrap_or_default();
            for mut launch in launches {
                if !chosen.is_empty() {
                    launch.choose(chosen.clone());
                }
                let kernel = launch.describe(&place, is_overloaded);
                kernels.entry(kernel.name.clone()).or_insert(kernel);
            }
        }
        let certain = kernels.values().filter(|it| !it.is_name_guessed);
        let certain =
            certain.map(|it| (it.plain_name().to_owned(), it.place.clone())).collect_vec();
        let is_wanted = |it: &SourceKernel| {
            !it.is_name_guessed
                || !certain
                    .iter()
                    .any(|(name, place)| name == it.plain_name() && *place == it.place)
        };
        kernels.into_values().filter(is_wanted).collect()
    }
}

/// A template's specialisations count as its definition, and not as kernels of their own.
fn defined_kernels<'a>(
    tokens: &[&str],
    globals: &'a [Declaration<'a>],
) -> Vec<&'a Declaration<'a>> {
    let kernels = globals.iter().filter(|it| it.has(tokens, "__global__") && !it.names.is_empty());
    let (special, general): (Vec<_>, Vec<_>) =
        kernels.partition(|it| it.template.as_ref().is_some_and(Range::is_empty));
    let is_defined = |kernel: &&Declaration<'_>| {
        kernel.body().is_some()
            || kernel.template.is_some() && special.iter().any(|it| it.names[0] == kernel.names[0])
    };
    general.into_iter().filter(is_defined).collect()
}

impl Launch<'_> {
    fn choose(&mut self, template_arguments: Ranges) {
        let (caller, arguments) = match self.kernel.call.as_deref() {
            Some(call) => (call.caller.clone(), call.arguments.clone()),
            None => (self.kernel.clone(), Vec::new()),
        };
        let call = Call { caller, template_arguments, arguments };
        self.kernel = self.kernel.entering(self.kernel.function, Some(call));
    }

    /// Whether the launch could be of this overload, by the number of its arguments.
    fn fits_parameters(&self) -> bool {
        let given = self.kernel.call.as_ref().map_or(0, |call| call.arguments.len());
        let parameters = self.kernel.parameters();
        let required = parameters.iter().filter(|it| it.default.is_none()).count();
        (required..=parameters.len()).contains(&given)
    }

    /// As in `(const float*, int)`.
    fn parameter_list(&self, values: &Values) -> Option<String> {
        let frame = &self.kernel;
        let spell = |Parameter { name, tokens, .. }: Parameter<'_>| {
            let at =
                tokens.clone().rfind(|index| frame.tokens[*index] == name).unwrap_or(tokens.end);
            let before = spelling(&(frame.clone(), tokens.start..at), values, 0)?;
            let is_array = at + 1 < tokens.end && frame.tokens[at + 1] == "[";
            Some(before.replace("__restrict__", "") + if is_array { "*" } else { "" })
        };
        let types: Vec<_> = frame.parameters().into_iter().map(spell).collect::<Option<_>>()?;
        Some(format!("({})", types.join(", ")))
    }

    fn describe(&self, place: &dyn Fn(usize) -> String, is_overloaded: bool) -> SourceKernel {
        let Frame { tokens, function, .. } = self.kernel;
        let values = Values::default();
        let body = &tokens[function.body().unwrap_or_default()];
        let uses = |axis: &str| {
            let old_name =
                |token: &&str| token.starts_with("hip") && token.ends_with(&format!("Idx_{axis}"));
            body.windows(3)
                .any(|it| matches!(*it, ["threadIdx" | "blockIdx", ".", own] if own == axis))
                || body.iter().any(old_name)
        };
        let dimensions = if uses("z") { 3 } else { 1 + usize::from(uses("y")) };
        let mut side = [256, 16, 8][dimensions - 1];

        let mut name = function.namespaces.iter().chain(&function.names[..1]).join("::");
        let mut is_name_guessed = false;
        let mut template_arguments = Vec::new();
        for parameter in self.kernel.template_parameters() {
            let (text, is_guess) = self.template_argument(&parameter, &values, side);
            if is_block_size(parameter.name) {
                side = text.parse().unwrap_or(side);
            }
            is_name_guessed |= is_guess;
            template_arguments.push(text);
        }
        if !template_arguments.is_empty() {
            name = format!("{name}<{}>", template_arguments.join(", "));
        }
        if is_overloaded {
            name += &self.parameter_list(&values).unwrap_or_default();
        }

        let bounds = function.head.clone().find(|index| tokens[*index] == "__launch_bounds__");
        let bound = bounds.and_then(|index| arguments(tokens, index + 1).into_iter().next());
        let bound = bound.and_then(|it| values.integer(&(self.kernel.clone(), it))?.value());
        let side = bound.filter(|_| dimensions == 1).map_or(side, |bound| bound.min(1024));
        let sizes = |index: usize| values.dimensions(self.configuration.get(index)?);
        // A block can depend on a size, or on its logarithm.
        let block = sizes(1).and_then(|sizes| {
            let is_block = |guess: &i64| {
                let mut sides = sizes.iter().map(|size| values.value(size, *guess));
                let threads = sides.try_fold(1_i64, |all, side| all.checked_mul(side?.max(0)));
                threads.is_some_and(|threads| (1..=1024).contains(&threads))
            };
            let guess = [side, 10, 1024].into_iter().find(is_block)?;
            sizes.iter().map(|size| values.fix(size, guess)).collect::<Option<Vec<_>>>()
        });
        let parameters = self.kernel.parameters();
        SourceKernel {
            name,
            is_name_guessed,
            place: place(function.head.end - 1),
            dimensions,
            has_dynamic_shared: body
                .windows(2)
                .any(|it| matches!(it, ["extern", "__shared__"] | ["__shared__", "extern"])),
            is_cooperative: self.is_cooperative,
            launch_place: self.at.map(place),
            is_block_guessed: block.as_ref().is_none_or(|all| all.iter().any(|it| it.is_guess)),
            grid: sizes(0).filter(|_| block.is_some()),
            block: block
                .map_or(vec![side; dimensions], |all| all.iter().map(|it| it.value).collect()),
            shared: match self.configuration.get(2) {
                Some(code) => values.integer(code),
                None => self.at.map(|_| Integer::Literal(0)),
            },
            parameters: parameters.iter().map(|it| self.parameter(it, &values)).collect(),
            variables: values.variables.into_inner(),
        }
    }

    fn parameter(&self, parameter: &Parameter<'_>, values: &Values) -> SourceParameter {
        let frame = &self.kernel;
        let kind = match values.type_of(&(frame.clone(), parameter.tokens.clone()), parameter.name)
        {
            _ if self.lambda(parameter).is_some() => CppType::Struct(Vec::new()),
            CppType::Array(target, _) => CppType::Pointer(target),
            other => other,
        };
        let argument = frame.argument(parameter.name);
        let mut found = SourceParameter::new(parameter.name, kind, argument.as_ref(), values);
        match (&found.kind, &argument) {
            (CppType::Pointer(_), _) | (_, None) => {}
            (CppType::Struct(fields), Some(code)) => {
                found.fields = SourceParameter::members(code, fields, values);
            }
            (_, Some(code)) => found.integer = values.integer(code),
        }
        let body = &frame.tokens[frame.function.body().unwrap_or_default()];
        let is_accumulator = body.windows(4).any(|it| {
            it[0].to_lowercase().contains("atomic")
                && it[1] == "("
                && it[2..].contains(&parameter.name)
        });
        SourceParameter { is_accumulator, ..found }
    }

    /// The name of the lambda that is passed for this parameter.
    fn lambda(&self, parameter: &Parameter<'_>) -> Option<&str> {
        let (caller, argument) = self.kernel.argument(parameter.name)?;
        let [name] = caller.tokens[argument.clone()] else { return None };
        let mut uses = caller.earlier_uses(name, argument.start);
        uses.any(|at| Lambda::at(caller.tokens, at).is_some()).then_some(name)
    }

    /// The argument as C++, and whether it is a guess. `side` is the likely size of a block.
    fn template_argument(
        &self,
        parameter: &Parameter<'_>,
        values: &Values,
        side: i64,
    ) -> (String, bool) {
        let tokens = self.kernel.tokens;
        let given = self
            .kernel
            .template_argument(parameter.name)
            .or_else(|| Some((self.kernel.clone(), parameter.default.clone()?)));
        let kind = tokens[parameter.tokens.start];
        let is_type = matches!(kind, "class" | "typename");
        let enumeration = self.kernel.global_type(kind).filter(|it| it.has(tokens, "enum"));
        if is_type || enumeration.is_some() {
            let first = enumeration.and_then(|it| Some(format!("{kind}::{}", it.names.get(1)?)));
            let typed = self.kernel.parameters().into_iter();
            let mut typed = typed.filter(|it| tokens[it.tokens.clone()].contains(&parameter.name));
            let lambda = typed.find_map(|it| self.lambda(&it)).map(str::to_owned);
            let spelled = lambda.or_else(|| spelling(&given?, values, 0));
            let is_guess = spelled.is_none();
            return (
                spelled.or(first).unwrap_or_else(|| guessed_type(parameter.name).into()),
                is_guess,
            );
        }
        let name = parameter.name.to_lowercase();
        let guess = if kind == "bool" {
            0
        } else if is_block_size(&name) {
            side
        } else if name.contains("warp") || name.contains("wave") {
            32
        } else {
            16
        };
        let fixed = given.and_then(|code| values.fix(&values.integer(&code)?, guess));
        let value = fixed.as_ref().map_or(guess, |fixed| fixed.value);
        let text = if kind == "bool" { (value != 0).to_string() } else { value.to_string() };
        (text, fixed.is_none_or(|fixed| fixed.is_guess))
    }
}

fn is_block_size(name: &str) -> bool {
    let name = name.to_lowercase().replace('_', "");
    ["blocksize", "blockdim", "threads", "threadsperblock"].iter().any(|end| name.ends_with(end))
        || name == "block"
}

/// A type or an enumerator as it is written outside every function. `None` if it has no name there.
fn spelling((frame, range): &Code<'_>, values: &Values, depth: usize) -> Option<String> {
    let tokens = frame.tokens;
    let mut text = String::new();
    for index in range.clone() {
        let token = tokens[index];
        let is_local = || {
            frame.template_parameters().iter().any(|parameter| parameter.name == token)
                || frame
                    .earlier_uses(token, index)
                    .any(|at| tokens[at + 1] == "=" || tokens[at - 1] == "struct")
        };
        let part = if !is_word(token) || tokens[index - 1] == "::" {
            token.to_owned()
        } else if token == "decltype" || depth > MAX_DEPTH {
            return None;
        } else if let Some(code) = frame.local_alias(index) {
            spelling(&code, values, depth + 1)?
        } else if is_local() {
            let fixed = values.fix(&values.integer(&(frame.clone(), index..index + 1))?, 0)?;
            (!fixed.is_guess).then(|| fixed.value.to_string())?
        } else {
            let namespaces = frame.global_type(token).into_iter().flat_map(|it| &it.namespaces);
            namespaces.chain([&token]).join("::")
        };
        let needs_space =
            text.ends_with(|last: char| last.is_alphanumeric() || last == '_') && is_word(&part);
        if needs_space || text.ends_with(',') {
            text.push(' ');
        }
        text += &part;
    }
    // The `>>` that closes the list of arguments may have closed this one's too.
    let unclosed = text.matches('<').count().saturating_sub(text.matches('>').count());
    Some(text + &">".repeat(unclosed))
}

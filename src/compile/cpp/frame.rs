//! What the names in a function stand for, given the call that led to it.

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use super::brackets::{closing, closing_angle, outermost, skip, split};
use super::declarations::{Declaration, Kind, is_attribute};
use super::lexer::is_word;
use super::types::{CppType, INTEGER_WORDS};

/// How many aliases, variables and calls are followed in a row.
pub const MAX_DEPTH: usize = 12;

const QUALIFIERS: &[&str] = &[
    "const",
    "volatile",
    "restrict",
    "__restrict",
    "struct",
    "class",
    "enum",
    "typename",
    "typedef",
    "static",
    "constexpr",
    "mutable",
    "extern",
    "register",
];

/// A function, or a class template, in one use. All ranges are of `tokens`.
#[derive(Clone)]
pub struct Frame<'a> {
    pub tokens: &'a [&'a str],
    pub globals: &'a [Declaration<'a>],
    pub function: &'a Declaration<'a>,
    pub call: Option<Rc<Call<'a>>>,
}

pub struct Call<'a> {
    pub caller: Frame<'a>,
    pub template_arguments: Vec<Range<usize>>,
    pub arguments: Vec<Range<usize>>,
}

/// A parameter of a function or a template.
pub struct Parameter<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    /// The type and the name.
    pub tokens: Range<usize>,
    pub default: Option<Range<usize>>,
}

/// Some tokens, and the frame in which to read them.
pub type Code<'a> = (Frame<'a>, Range<usize>);

/// The template arguments that follow the name at `name`, and the index after them.
pub fn template_arguments(tokens: &[&str], name: usize) -> (Vec<Range<usize>>, usize) {
    let is_open = tokens.get(name + 1) == Some(&"<");
    match is_open.then(|| closing_angle(tokens, name + 1)).flatten() {
        Some(close) => (split(tokens, name + 2..close), close + 1),
        None => (Vec::new(), name + 1),
    }
}

/// What stands between the commas in the brackets that open at `open`.
pub fn arguments(tokens: &[&str], open: usize) -> Vec<Range<usize>> {
    let is_open = matches!(tokens.get(open), Some(&"(" | &"{"));
    let close = is_open.then(|| closing(tokens, open)).flatten();
    close.map(|close| split(tokens, open + 1..close)).unwrap_or_default()
}

impl<'a> Frame<'a> {
    pub fn entering(&self, function: &'a Declaration<'a>, call: Option<Call<'a>>) -> Self {
        Self { function, call: call.map(Rc::new), ..*self }
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        match &self.function.kind {
            Kind::Function { parameters, .. } if self.tokens[parameters.clone()] != ["void"] => {
                self.parameters_in(parameters.clone())
            }
            _ => Vec::new(),
        }
    }

    pub fn template_parameters(&self) -> Vec<Parameter<'a>> {
        self.parameters_in(self.function.template.clone().unwrap_or_default())
    }

    fn parameters_in(&self, list: Range<usize>) -> Vec<Parameter<'a>> {
        let parameter = |whole: Range<usize>| {
            let equals = outermost(self.tokens, whole.clone()).find(|it| self.tokens[*it] == "=");
            let tokens = whole.start..equals.unwrap_or(whole.end);
            let words = self.words(tokens.clone());
            let is_type_parameter = matches!(self.tokens[whole.start], "class" | "typename");
            let name = match words[..] {
                [.., last] if INTEGER_WORDS.contains(&self.tokens[last]) => "",
                [.., last] if self.tokens[last - 1] == "::" => "",
                [_, .., last] => self.tokens[last],
                [only] if is_type_parameter => self.tokens[only],
                _ => "",
            };
            Parameter { name, tokens, default: equals.map(|equals| equals + 1..whole.end) }
        };
        split(self.tokens, list).into_iter().map(parameter).collect()
    }

    /// The indices of the words that name a type or a variable.
    fn words(&self, range: Range<usize>) -> Vec<usize> {
        let is_name = |word| is_word(word) && !QUALIFIERS.contains(&word) && !is_attribute(word);
        outermost(self.tokens, range).filter(|index| is_name(self.tokens[*index])).collect()
    }

    /// What the call gives for the function's parameter of this name.
    pub fn argument(&self, name: &str) -> Option<Code<'a>> {
        self.given(name, self.parameters(), |call| &call.arguments)
    }

    /// What the call gives for the template's parameter of this name, or lets it be deduced from.
    pub fn template_argument(&self, name: &str) -> Option<Code<'a>> {
        let given = self.given(name, self.template_parameters(), |call| &call.template_arguments);
        given.or_else(|| {
            self.template_parameters().iter().find(|parameter| parameter.name == name)?;
            self.parameters().iter().find_map(|parameter| {
                let first = *self.words(parameter.tokens.clone()).first()?;
                let (caller, argument) = self.argument(parameter.name)?;
                (self.tokens[first] == name).then(|| caller.declared_type(argument))?
            })
        })
    }

    fn given(
        &self,
        name: &str,
        parameters: Vec<Parameter<'a>>,
        list: for<'c> fn(&'c Call<'a>) -> &'c Vec<Range<usize>>,
    ) -> Option<Code<'a>> {
        let (index, parameter) = parameters.into_iter().find_position(|it| it.name == name)?;
        let given = self
            .call
            .as_deref()
            .and_then(|call| Some((call.caller.clone(), list(call).get(index)?.clone())));
        given.or_else(|| Some((self.clone(), parameter.default?)))
    }

    /// The type of the variable that `argument` starts with, or of its cast, without `*` and `const`.
    fn declared_type(&self, argument: Range<usize>) -> Option<Code<'a>> {
        let tokens = self.tokens;
        let end = if tokens[argument.start] == "(" {
            closing(tokens, argument.start)?
        } else {
            self.declaration(argument.start)?
        };
        let is_in_parameters = self.function.body().is_some_and(|body| end < body.start);
        let is_boundary =
            |token| matches!(token, ";" | "{" | "}" | "(") || is_in_parameters && token == ",";
        let start = (0..end).rfind(|index| is_boundary(tokens[*index]))? + 1;
        let stop = outermost(tokens, start..end).find(|it| matches!(tokens[*it], "*" | "&" | "="));
        let words = self.words(start..stop.unwrap_or(end));
        let code = *words.first()?..words.last()? + 1;
        (!tokens[code.clone()].contains(&"auto")).then(|| (self.clone(), code))
    }

    /// Where this function declares the variable at `index`.
    fn declaration(&self, index: usize) -> Option<usize> {
        let tokens = self.tokens;
        let is_declaration = |index: &usize| {
            let before = (0..*index).rfind(|it| !matches!(tokens[*it], "*" | "&"));
            before.is_some_and(|before| is_word(tokens[before]) && tokens[before] != "return")
                || tokens[index - 2..*index] == [",", "*"]
        };
        self.earlier_uses(tokens[index], index).filter(is_declaration).last()
    }

    /// The type of a variable, or of what it points to: `x`, `*p` or `p[0]`.
    pub fn type_of_variable(
        &self,
        range: Range<usize>,
        lengths: &Lengths<'a, '_>,
    ) -> Option<CppType> {
        let tokens = self.tokens;
        let name = range.clone().find(|it| tokens[*it] != "*").filter(|it| is_word(tokens[*it]))?;
        let declared = self.declaration(name)?;
        let (frame, base) = self.declared_type(name..name + 1)?;
        let mut kind = frame.type_of(base, "", lengths);
        let before = tokens[..declared].iter().rev().take_while(|it| matches!(**it, "*" | "&"));
        for _ in before.filter(|it| **it == "*") {
            kind = CppType::Pointer(kind.into());
        }
        let after = outermost(tokens, declared + 1..name).take_while(|it| tokens[*it] == "[");
        for open in after.collect_vec().into_iter().rev() {
            kind = CppType::Array(kind.into(), lengths(self, open + 1..closing(tokens, open)?)?);
        }
        for index in outermost(tokens, range).filter(|index| *index != name) {
            kind = match (tokens[index], kind) {
                ("*" | "[", CppType::Pointer(inner) | CppType::Array(inner, _)) => *inner,
                _ => return None,
            };
        }
        Some(kind)
    }

    /// The places in this function before `end` where `name` stands by itself, the nearest first.
    pub fn earlier_uses(&self, name: &'a str, end: usize) -> impl Iterator<Item = usize> + use<'a> {
        let tokens = self.tokens;
        let own = &self.function.tokens;
        let range = if own.contains(&end) { own.start.max(2)..end } else { 0..0 };
        range.rev().filter(move |it| tokens[*it] == name && !matches!(tokens[it - 1], "." | "->"))
    }

    /// The tokens from `start` to the next `,` or `;`, or to the end of the brackets around them.
    pub fn expression_at(&self, start: usize) -> Range<usize> {
        let mut indices = outermost(self.tokens, start..self.tokens.len());
        let end = indices.find(|it| matches!(self.tokens[*it], "," | ";" | ")" | "}"));
        start..end.unwrap_or(start)
    }

    /// What the word at `index` is another name for, in this function.
    pub fn local_alias(&self, index: usize) -> Option<Code<'a>> {
        let name = self.tokens[index];
        let in_body = || self.earlier_uses(name, index).find_map(|it| self.alias_at(it));
        self.template_argument(name).or_else(|| Some((self.clone(), in_body()?)))
    }

    /// The type that a `using` or a `typedef` gives to the name at `index`.
    fn alias_at(&self, index: usize) -> Option<Range<usize>> {
        let tokens = self.tokens;
        if index > 0 && tokens[index - 1] == "using" && tokens.get(index + 1) == Some(&"=") {
            return Some(self.expression_at(index + 2));
        }
        let start = (0..index).rfind(|it| matches!(tokens[*it], ";" | "{" | "}" | "typedef"))?;
        let is_alias = tokens[start] == "typedef" && tokens.get(index + 1) == Some(&";");
        is_alias.then_some(start + 1..index)
    }

    /// The user's definition of a type.
    pub fn global_type(&self, name: &str) -> Option<&'a Declaration<'a>> {
        let all =
            self.globals.iter().filter(|it| it.kind == Kind::Type && it.names.contains(&name));
        all.rev().max_by_key(|it| self.tokens[it.tokens.clone()].contains(&"{"))
    }

    /// The type that `range` spells. `name` is the name that it declares, if it has one.
    pub fn type_of(&self, range: Range<usize>, name: &str, lengths: &Lengths<'a, '_>) -> CppType {
        self.resolve(range, name, lengths, 0)
    }

    fn resolve(
        &self,
        range: Range<usize>,
        name: &str,
        lengths: &Lengths<'a, '_>,
        depth: usize,
    ) -> CppType {
        let tokens = self.tokens;
        let mut words = self.words(range.clone());
        words.pop_if(|last| tokens[*last] == name);
        let mut found = (words.last().filter(|_| depth < MAX_DEPTH))
            .and_then(|last| self.users_type(*last, lengths, depth + 1))
            .unwrap_or_else(|| CppType::named(&words.iter().map(|it| tokens[*it]).collect_vec()));
        for index in outermost(tokens, range) {
            match tokens[index] {
                "*" => found = CppType::Pointer(found.into()),
                "[" => {
                    let len = lengths(self, index + 1..(skip(tokens, index) - 1).max(index + 1));
                    found = CppType::Array(found.into(), len.unwrap_or(1));
                }
                _ => {}
            }
        }
        found
    }

    /// The type that the user has given the name at `index` to.
    fn users_type(&self, index: usize, lengths: &Lengths<'a, '_>, depth: usize) -> Option<CppType> {
        let tokens = self.tokens;
        if let Some((frame, range)) = self.local_alias(index) {
            return Some(frame.resolve(range, "", lengths, depth));
        }
        if self.template_parameters().iter().any(|parameter| parameter.name == tokens[index]) {
            return Some(CppType::Named(guessed_type(tokens[index]).into()));
        }
        let definition = self.global_type(tokens[index])?;
        let (template_arguments, _) = template_arguments(tokens, index);
        let call = Call { caller: self.clone(), template_arguments, arguments: Vec::new() };
        let frame = self.entering(definition, Some(call));
        let mut outer = outermost(tokens, definition.tokens.clone());
        let Some(open) = outer.find(|it| tokens[*it] == "{") else {
            let mut uses = definition.tokens.clone().filter(|it| tokens[*it] == tokens[index]);
            let aliased = uses.find_map(|it| self.alias_at(it))?;
            return Some(frame.resolve(aliased, "", lengths, depth));
        };
        let head = &tokens[definition.tokens.start..open];
        if head.contains(&"enum") {
            let base = head.iter().position(|token| *token == ":");
            let base = base.map_or(open, |colon| definition.tokens.start + colon + 1);
            return Some(frame.resolve(base..open, "", lengths, depth));
        }
        // A struct that points to its own kind would otherwise branch at every level.
        let depth = depth + MAX_DEPTH / 4;
        let is_field =
            |it: &&Declaration<'_>| it.kind == Kind::Variable && !it.has(tokens, "static");
        let members = definition.members.iter().filter(is_field);
        Some(CppType::Struct(members.flat_map(|it| frame.fields(it, lengths, depth)).collect()))
    }

    /// The fields that one member declares, as in `float x, *y, z[3];`.
    fn fields(
        &self,
        member: &Declaration<'a>,
        lengths: &Lengths<'a, '_>,
        depth: usize,
    ) -> Vec<(String, CppType)> {
        let parts = self.parameters_in(member.tokens.start..member.tokens.end - 1);
        let mut fields: Vec<(String, CppType)> = Vec::new();
        for (part, name) in parts.into_iter().zip(&member.names) {
            let mut own = self.resolve(part.tokens, name, lengths, depth);
            if let Some((_, first)) = fields.first_mut() {
                *innermost(&mut own) = innermost(first).clone();
            }
            fields.push(((*name).to_owned(), own));
        }
        fields
    }
}

/// What a template's type parameter is taken to be if no launch says.
pub fn guessed_type(parameter: &str) -> &'static str {
    let name = parameter.to_lowercase();
    let is_integer = ["index", "idx", "offset", "size", "stride", "count"]
        .iter()
        .any(|part| name.contains(part));
    if is_integer { "int" } else { "float" }
}

/// Computes the length of an array.
pub type Lengths<'a, 'f> = dyn Fn(&Frame<'a>, Range<usize>) -> Option<usize> + 'f;

fn innermost(of: &mut CppType) -> &mut CppType {
    match of {
        CppType::Pointer(inner) | CppType::Array(inner, _) => innermost(inner),
        other => other,
    }
}

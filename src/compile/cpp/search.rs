//! Finds the declarations that some kernels use, by following names.
//!
//! Conditions are left to the compiler, so a declaration is needed if any branch of one uses it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::declarations::{Declaration, Kind, Outline};
use super::lexer::is_word;
use super::libraries::{self, Mentions};
use super::preprocessor::Preprocessed;
use crate::compile::Source;

pub struct Search<'a> {
    source: &'a Source,
    program: &'a Preprocessed<'a>,
    tokens: &'a [&'a str],
    outline: &'a Outline<'a>,
    /// Whether the source has a launch, a `main` or a header such as `<iostream>`. If not, it may
    /// have been written for the host device alone, where a kernel can call any function.
    is_strict: bool,
    /// For each name, the indices of the declarations that introduce it.
    by_name: HashMap<&'a str, Vec<usize>>,
    used: HashSet<String>,
    /// The declarations that have a used name, in a namespace that nothing has reached so far.
    hidden: Vec<usize>,
    /// For each declaration.
    is_needed: Vec<bool>,
}

impl<'a> Search<'a> {
    pub fn new(
        source: &'a Source,
        program: &'a Preprocessed<'a>,
        tokens: &'a [&'a str],
        outline: &'a Outline<'a>,
    ) -> Self {
        let declarations = outline.declarations.iter().enumerate();
        let by_name = declarations
            .flat_map(|(index, it)| it.names.iter().map(move |name| (*name, index)))
            .into_group_map();
        let launches = |token: &&str| *token == "<<<" || token.contains("LaunchKernel");
        let is_strict = by_name.contains_key("main")
            || tokens.iter().any(launches)
            || program.includes.iter().any(|(header, _)| libraries::is_for_the_host(header));
        let is_needed = vec![false; outline.declarations.len()];
        Self {
            source,
            program,
            tokens,
            outline,
            is_strict,
            by_name,
            used: HashSet::new(),
            hidden: Vec::new(),
            is_needed,
        }
    }

    pub fn follow<'k>(&mut self, kernels: impl Iterator<Item = &'k str>) {
        let mut pending = kernels.map(str::to_owned).collect_vec();
        let opened = self.outline.declarations.iter().filter(|it| it.kind == Kind::UsingNamespace);
        pending.extend(opened.flat_map(|it| &it.names).map(|name| (*name).to_owned()));
        loop {
            while let Some(name) = pending.pop() {
                if self.used.contains(&name) {
                    continue;
                }
                let in_macros = self.program.macro_uses.get(name.as_str()).into_iter().flatten();
                pending.extend(in_macros.map(|name| (*name).to_owned()));
                if name != "operator" {
                    for index in self.by_name.get(name.as_str()).cloned().unwrap_or_default() {
                        pending.extend(self.need(index));
                    }
                }
                self.used.insert(name);
            }
            for index in std::mem::take(&mut self.hidden) {
                pending.extend(self.need(index));
            }
            // No name shows where an operator is used.
            for index in self.by_name.get("operator").cloned().unwrap_or_default() {
                if self.has_known_operands(&self.outline.declarations[index]) {
                    pending.extend(self.need(index));
                }
            }
            if pending.is_empty() {
                return;
            }
        }
    }

    /// Returns the names that this adds to the search.
    fn need(&mut self, index: usize) -> Vec<String> {
        let declaration = &self.outline.declarations[index];
        if self.is_needed[index] || !self.may_be_device_code(declaration) {
            return Vec::new();
        }
        let namespaces = &declaration.namespaces;
        if !namespaces.is_empty() && !namespaces.iter().any(|name| self.used.contains(*name)) {
            self.hidden.push(index);
            return Vec::new();
        }
        self.is_needed[index] = true;
        let mut names: HashSet<_> = namespaces.iter().copied().collect();
        for index in self.without_host_members(declaration) {
            let is_member = index > 0 && matches!(self.tokens[index - 1], "." | "->");
            if is_word(self.tokens[index]) && !is_member {
                names.insert(self.tokens[index]);
            }
            // Another definition of a macro that was expanded here may use other names.
            let written = &self.source.text[self.program.origins[index].clone()];
            if written.trim_start() != self.tokens[index] && !self.shares_origin(index) {
                let words = written.split(|c: char| !c.is_alphanumeric() && c != '_');
                let words = words.collect_vec();
                if words.iter().any(|word| self.program.macro_uses.contains_key(word)) {
                    names.extend(words);
                }
            }
        }
        names.into_iter().map(str::to_owned).collect()
    }

    fn shares_origin(&self, index: usize) -> bool {
        index > 0 && self.program.origins[index - 1] == self.program.origins[index]
    }

    fn may_be_device_code(&self, declaration: &Declaration<'_>) -> bool {
        let has = |word| declaration.has(self.tokens, word);
        match declaration.kind {
            Kind::Type => true,
            Kind::UsingNamespace | Kind::StaticAssert => false,
            _ if declaration.is_marked_for_device(self.tokens) || has("constexpr") => true,
            _ if !self.is_strict => !declaration.names.contains(&"operator"),
            Kind::Variable => has("const"),
            // `const int size(4);` reads as a function.
            Kind::Function { ref parameters, .. } => {
                let first = self.tokens[parameters.clone()].first();
                has("consteval") || has("const") && first.is_some_and(|first| !is_word(first))
            }
        }
    }

    /// Whether every type of the user's among an operator's parameters is in use.
    fn has_known_operands(&self, operator: &Declaration<'_>) -> bool {
        let Kind::Function { parameters, .. } = &operator.kind else { return false };
        let is_type = |index: &usize| self.outline.declarations[*index].kind == Kind::Type;
        let is_unused_type = |name: &&str| {
            !self.used.contains(*name)
                && self.by_name.get(name).is_some_and(|all| all.iter().any(is_type))
        };
        !self.tokens[parameters.clone()].iter().chain(&operator.names[1..]).any(is_unused_type)
    }

    /// The indices of a declaration's tokens, but for those of the methods that only the host can call.
    fn without_host_members(&self, declaration: &Declaration<'_>) -> Vec<usize> {
        let mut indices = Vec::new();
        let mut next = declaration.tokens.start;
        for member in &declaration.members {
            indices.extend(next..member.tokens.start);
            let tokens = &self.tokens[member.tokens.clone()];
            let is_implicit = matches!(tokens, [.., "=", "default" | "delete", ";"]);
            let is_method = matches!(member.kind, Kind::Function { .. });
            let is_called = || !self.is_strict && member.names.contains(&"operator");
            if !is_method || is_implicit || is_called() || self.may_be_device_code(member) {
                indices.extend(self.without_host_members(member));
            }
            next = member.tokens.end;
        }
        indices.extend(next..declaration.tokens.end);
        indices
    }

    /// A source without any is compiled as it is.
    pub fn has_host_code(&self) -> bool {
        let is_unused_host_function = |(declaration, is_needed): (&Declaration<'_>, &bool)| {
            declaration.body().is_some()
                && !is_needed
                && !declaration.is_marked_for_device(self.tokens)
                && !declaration.has(self.tokens, "constexpr")
                && !declaration.names.contains(&"operator")
        };
        self.is_strict
            || self.outline.declarations.iter().zip(&self.is_needed).any(is_unused_host_function)
    }

    /// For each token, whether it stays. The brackets of namespaces do.
    pub fn kept_tokens(&self) -> Vec<bool> {
        let mut kept = vec![true; self.tokens.len()];
        for (declaration, is_needed) in self.outline.declarations.iter().zip(&self.is_needed) {
            kept[declaration.tokens.clone()].fill(false);
            if *is_needed || self.is_assertion_about_device_code(declaration) {
                for index in self.without_host_members(declaration) {
                    kept[index] = true;
                }
            }
        }
        let mentions = Mentions::new(self.tokens, &kept);
        for declaration in &self.outline.declarations {
            if let (Kind::UsingNamespace, [name, ..]) = (&declaration.kind, &declaration.names[..])
                && (self.outline.namespaces.contains(name) || mentions.needs_namespace(name))
            {
                kept[declaration.tokens.clone()].fill(true);
            }
        }
        kept
    }

    fn is_assertion_about_device_code(&self, declaration: &Declaration<'_>) -> bool {
        let is_known = |token: &&str| {
            let is_kept = |all: &Vec<usize>| all.iter().any(|index| self.is_needed[*index]);
            !is_word(token) || *token == "sizeof" || self.by_name.get(token).is_some_and(is_kept)
        };
        declaration.kind == Kind::StaticAssert
            && self.tokens[declaration.tokens.clone()][1..].iter().all(is_known)
    }

    pub fn host_names(&self) -> Vec<String> {
        let is_the_hosts = |index: &usize| {
            let declaration = &self.outline.declarations[*index];
            declaration.kind != Kind::UsingNamespace && !self.may_be_device_code(declaration)
        };
        let is_left_out = |name: &&String| {
            self.by_name.get(name.as_str()).is_some_and(|all| all.iter().all(is_the_hosts))
        };
        self.used.iter().filter(is_left_out).cloned().sorted().collect()
    }
}

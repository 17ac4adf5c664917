//! Splits a program into its declarations, and finds the names that each introduces.

use std::ops::Range;

use super::brackets::{closing_angle, outermost, skip, split};
use super::lexer::is_word;
use super::preprocessor::DEVICE_WORDS;

/// Namespaces and classes that are nested deeper than this are not looked into.
const MAX_DEPTH: usize = 64;

/// Words whose parentheses hold no parameters. The vendors' `__words__` are such too.
const NOT_FUNCTIONS: &[&str] =
    &["alignas", "decltype", "explicit", "noexcept", "requires", "typeof", "__declspec", "_Pragma"];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// With what stands between the parentheses, and between the braces if it is a definition.
    Function {
        parameters: Range<usize>,
        body: Option<Range<usize>>,
    },
    /// A class, an enumeration or an alias.
    Type,
    Variable,
    /// `using namespace NAME;`
    UsingNamespace,
    StaticAssert,
}

/// Its ranges are of tokens.
#[derive(Clone, Debug)]
pub struct Declaration<'a> {
    pub kind: Kind,
    pub tokens: Range<usize>,
    /// Its own name first. `int Table::size()` has `size` and `Table`, and an operator `operator`.
    pub names: Vec<&'a str>,
    /// The named namespaces around it, with the outermost first.
    pub namespaces: Vec<&'a str>,
    /// What stands between the brackets of `template <…>`.
    pub template: Option<Range<usize>>,
    /// The specifiers, the type and the name.
    pub head: Range<usize>,
    pub members: Vec<Declaration<'a>>,
}

impl Declaration<'_> {
    pub fn has(&self, tokens: &[&str], word: &str) -> bool {
        tokens[self.head.clone()].contains(&word)
    }

    pub fn is_marked_for_device(&self, tokens: &[&str]) -> bool {
        DEVICE_WORDS.iter().any(|word| self.has(tokens, word))
    }

    pub fn body(&self) -> Option<Range<usize>> {
        match &self.kind {
            Kind::Function { body, .. } => body.clone(),
            _ => None,
        }
    }
}

/// The declarations at the top of a program, and in its namespaces and `extern "C"` blocks.
#[derive(Default)]
pub struct Outline<'a> {
    pub declarations: Vec<Declaration<'a>>,
    pub namespaces: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn new(tokens: &[&'a str]) -> Self {
        let mut outline = Self::default();
        outline.read(tokens, 0, &[], 0);
        outline
    }

    /// Reads from `next` to the end of `tokens`.
    fn read(&mut self, tokens: &[&'a str], mut next: usize, namespaces: &[&'a str], depth: usize) {
        while next < tokens.len() && depth < MAX_DEPTH {
            next = match tokens[next..] {
                [";" | "}" | "", ..] => next + 1,
                ["public" | "private" | "protected", ":", ..] => next + 2,
                _ => match block(tokens, next) {
                    Some((open, names)) => {
                        let end = skip(tokens, open);
                        self.namespaces.extend(&names);
                        let inner = [namespaces, &names].concat();
                        self.read(&tokens[..end - 1], open + 1, &inner, depth + 1);
                        end
                    }
                    None => {
                        let mut declaration = Reader::new(tokens, next, depth).read();
                        declaration.namespaces = namespaces.to_vec();
                        let end = declaration.tokens.end;
                        self.declarations.push(declaration);
                        end
                    }
                },
            };
        }
    }
}

/// The brace of the namespace or `extern "C"` block that begins at `start`, and its names.
fn block<'a>(tokens: &[&'a str], start: usize) -> Option<(usize, Vec<&'a str>)> {
    let first = match tokens[start..] {
        ["extern", language, "{", ..] if language.starts_with('"') => {
            return Some((start + 2, Vec::new()));
        }
        ["namespace", ..] => start + 1,
        // Its names are those of the namespace around it.
        ["inline", "namespace", _, "{", ..] => return Some((start + 3, Vec::new())),
        _ => return None,
    };
    let open = (first..tokens.len()).find(|&index| matches!(tokens[index], "{" | "=" | ";"))?;
    let words = outermost(tokens, first..open).map(|index| tokens[index]);
    let names = words.filter(|word| is_word(word) && *word != "inline" && !is_attribute(word));
    (tokens[open] == "{").then(|| (open, names.collect()))
}

pub fn is_attribute(word: &str) -> bool {
    NOT_FUNCTIONS.contains(&word) || word.starts_with("__") && word.ends_with("__")
}

/// Reads one declaration.
struct Reader<'t, 'a> {
    tokens: &'t [&'a str],
    depth: usize,
    /// The index of the last word that could be the declared name.
    name: Option<usize>,
    /// `struct`, `class`, `union` or `enum`, until its body has been read.
    keyword: Option<&'a str>,
    found: Declaration<'a>,
}

impl<'t, 'a> Reader<'t, 'a> {
    fn new(tokens: &'t [&'a str], start: usize, depth: usize) -> Self {
        let found = Declaration {
            kind: Kind::Variable,
            tokens: start..tokens.len(),
            names: Vec::new(),
            namespaces: Vec::new(),
            template: None,
            head: start..start,
            members: Vec::new(),
        };
        Self { tokens, depth, name: None, keyword: None, found }
    }

    fn read(mut self) -> Declaration<'a> {
        let tokens = self.tokens;
        let mut next = self.found.tokens.start;
        while let ["template", "<", ..] = tokens[next..] {
            let Some(close) = closing_angle(tokens, next + 1) else { break };
            self.found.template = Some(next + 2..close);
            next = close + 1;
        }
        self.found.head = next..next;
        self.found.kind = match tokens[next..] {
            ["using", "namespace", ..] => Kind::UsingNamespace,
            ["static_assert" | "_Static_assert", ..] => Kind::StaticAssert,
            ["typedef" | "using" | "namespace" | "concept", ..] => Kind::Type,
            _ => Kind::Variable,
        };
        self.found.tokens.end = self.declarators(next);
        self.found
    }

    /// Returns the index after the declaration.
    fn declarators(&mut self, mut next: usize) -> usize {
        let tokens = self.tokens;
        while let Some(&token) = tokens.get(next) {
            if self.found.names.is_empty() {
                self.found.head.end = next;
            }
            let mut after = skip(tokens, next);
            match token {
                ";" | "," => self.declare(),
                "=" => {
                    self.declare();
                    after = self.find(after, ",");
                }
                ":" => {
                    self.declare();
                    after = self.find(after, if self.keyword.is_some() { "{" } else { "," });
                }
                "{" => self.braces(next..after),
                "(" if self.found.kind == Kind::StaticAssert => {}
                "(" if matches!(tokens.get(next + 1), Some(&"*" | &"&")) => {
                    self.name = (next..after).rfind(|&index| is_word(tokens[index]));
                    self.declare();
                }
                "(" if self.name.is_some() && self.found.kind == Kind::Variable => {
                    return self.function(next);
                }
                "operator" if self.found.kind == Kind::Variable => {
                    self.name = Some(next);
                    let open = (next + 2..tokens.len()).find(|&index| tokens[index] == "(");
                    return open.map_or(tokens.len(), |open| self.function(open));
                }
                "struct" | "class" | "union" | "enum" => {
                    self.keyword = self.keyword.or(Some(token));
                }
                _ if is_attribute(token) && tokens.get(after) == Some(&"(") => {
                    after = skip(tokens, after);
                }
                _ if is_word(token) && token != "final" && !is_attribute(token) => {
                    self.name = Some(next);
                }
                _ => {}
            }
            if token == ";" {
                let is_forward = self.keyword.is_some() && self.found.head.len() == 2;
                if is_forward {
                    self.found.kind = Kind::Type;
                }
                return after;
            }
            next = after;
        }
        tokens.len()
    }

    /// The next `wanted` outside brackets, or else the next `;`.
    fn find(&self, from: usize, wanted: &str) -> usize {
        let is_wanted = |token| token == wanted || token == ";";
        let mut indices = outermost(self.tokens, from..self.tokens.len());
        indices.find(|&index| is_wanted(self.tokens[index])).unwrap_or(self.tokens.len())
    }

    fn declare(&mut self) {
        let Some(name) = self.name.take() else { return };
        self.found.names.push(self.tokens[name]);
        // What is defined outside its class is needed wherever the class is.
        if self.found.kind != Kind::Type && self.found.names.len() == 1 {
            let before = outermost(self.tokens, self.found.head.start..name);
            let before = before.map(|index| self.tokens[index]);
            let path: Vec<_> = before.filter(|token| !matches!(*token, "<" | "~")).collect();
            if let [.., class, "::"] = path[..] {
                self.found.names.push(class);
            }
        }
    }

    /// A class's body, an enumeration's, or an initialiser.
    fn braces(&mut self, group: Range<usize>) {
        self.declare();
        let inside = group.start + 1..(group.end - 1).max(group.start + 1);
        match self.keyword.take() {
            None => return,
            Some("enum") => {
                let enumerators = split(self.tokens, inside).into_iter();
                self.found.names.extend(enumerators.map(|part| self.tokens[part.start]));
            }
            Some(_) => {
                let mut class = Outline::default();
                class.read(&self.tokens[..inside.end], inside.start, &[], self.depth + 1);
                self.found.members = class.declarations;
            }
        }
        self.found.kind = Kind::Type;
    }

    /// Reads from a function's parameters on, and returns the index after the function.
    fn function(&mut self, open: usize) -> usize {
        let tokens = self.tokens;
        let is_bare_call = open == self.found.tokens.start + 1 && is_macro_name(tokens[open - 1]);
        self.found.head.end = open;
        self.declare();
        let after = skip(tokens, open);
        let parameters = open + 1..(after - 1).max(open + 1);
        self.found.kind = Kind::Function { parameters: parameters.clone(), body: None };
        // A macro from a header that is not there needs no `;`.
        let starts_another = |next: &&str| is_word(next) && !matches!(*next, "noexcept" | "try");
        if is_bare_call && tokens.get(after).is_some_and(starts_another) {
            return after;
        }
        let mut is_in_initialisers = false;
        let mut previous = open;
        for index in outermost(tokens, after..tokens.len()) {
            let is_member = is_word(tokens[previous]) || tokens[previous] == "<";
            match tokens[index] {
                ";" => return index + 1,
                ":" => is_in_initialisers = true,
                "{" if !(is_in_initialisers && is_member) => {
                    let end = skip(tokens, index);
                    let body = Some(index + 1..(end - 1).max(index + 1));
                    self.found.kind = Kind::Function { parameters, body };
                    return end;
                }
                _ => {}
            }
            previous = index;
        }
        tokens.len()
    }
}

fn is_macro_name(word: &str) -> bool {
    !word.contains(char::is_lowercase)
}

//! Finding text by a few of its words.

/// Words that must all occur. Case matters only if there is a capital.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    text: String,
    words: Vec<String>,
    minds_case: bool,
}

impl Filter {
    pub fn new(text: &str) -> Self {
        let words = text.split_whitespace().map(str::to_owned).collect();
        Self { text: text.to_owned(), words, minds_case: has_capital(text) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.words.iter().all(|word| self.finds(word, text))
    }

    /// Whether `text` has `word`, which may be a piece of one of the filter's.
    pub fn finds(&self, word: &str, text: &str) -> bool {
        if !self.minds_case && has_capital(text) {
            text.to_ascii_lowercase().contains(word)
        } else {
            text.contains(word)
        }
    }
}

fn has_capital(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_must_occur_and_only_a_capital_minds_case() {
        let finds = |typed| Filter::new(typed).matches("flags=O3/dtype=int");
        assert_eq!(["int o3", "O3", "Int", "int half"].map(finds), [true, true, false, false]);
    }
}

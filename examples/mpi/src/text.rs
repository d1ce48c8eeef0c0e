//! A text as the numbers of its words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub struct Text {
    /// The most frequent words, and among equally frequent ones the first in the alphabet.
    pub vocabulary: Vec<String>,
    /// The text, without the other words.
    pub ids: Vec<u32>,
}

impl Text {
    pub fn new(text: &str, most_words: usize) -> Self {
        let text = text.to_lowercase();
        let words =
            text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        let mut counts = BTreeMap::<_, usize>::new();
        words.clone().for_each(|word| *counts.entry(word).or_default() += 1);
        let mut vocabulary = Vec::from_iter(counts.keys().copied());
        vocabulary.sort_by_key(|word| Reverse(counts[word]));
        vocabulary.truncate(most_words);
        let numbers: HashMap<_, _> = vocabulary.iter().copied().zip(0..).collect();
        Self {
            ids: words.filter_map(|word| numbers.get(word).copied()).collect(),
            vocabulary: vocabulary.into_iter().map(String::from).collect(),
        }
    }
}

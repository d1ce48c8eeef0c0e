//! Which files of a crate use which others. Declaring a module or re-exporting from it is no use of it,
//! and a path through a re-export leads to the file that defines the item.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

type ModulePath = Vec<String>;

#[derive(Default)]
pub struct Imports {
    /// For each file's module, the paths that it names, from the crate's root.
    paths: BTreeMap<ModulePath, Vec<ModulePath>>,
    /// What each re-exported path stands for.
    re_exports: BTreeMap<ModulePath, ModulePath>,
}

impl Imports {
    /// `files` have their paths from the folder of `lib.rs`, and their text.
    pub fn of(files: &[(PathBuf, String)]) -> Self {
        let mut imports = Self::default();
        for (file, text) in files {
            let file = file.with_extension("");
            let names = file.iter().map(|name| name.to_string_lossy().into_owned());
            let module = Vec::from_iter(names.filter(|name| name != "mod" && name != "lib"));
            let paths = imports.read(&module, text);
            imports.paths.insert(module, paths);
        }
        imports
    }

    /// Notes a file's re-exports, and gives its other paths.
    fn read(&mut self, module: &[String], text: &str) -> Vec<ModulePath> {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let tokens = tokens(code);
        let (mut rest, mut paths, mut is_re_export) = (&tokens[..], Vec::new(), false);
        while !rest.is_empty() {
            match rest {
                ["pub", "use", ..] | ["pub", "(", _, ")", "use", ..] => is_re_export = true,
                [";", ..] => is_re_export = false,
                [_, "::", ..] => {
                    for path in read_tree(&mut rest, module.to_vec()) {
                        match path.last().filter(|_| is_re_export) {
                            Some(name) => {
                                self.re_exports
                                    .insert([module, std::slice::from_ref(name)].concat(), path);
                            }
                            None => paths.push(path),
                        }
                    }
                    continue;
                }
                _ => {}
            }
            rest = &rest[1..];
        }
        paths
    }

    /// The file that defines what `path` names. A path of another crate seems to be the user's own.
    fn file_of<'a>(&'a self, path: &'a [String]) -> &'a [String] {
        let len = (0..=path.len()).rfind(|&len| self.paths.contains_key(&path[..len])).unwrap_or(0);
        let item = path.get(..=len).unwrap_or(path);
        match self.re_exports.get(item).filter(|&target| target != item) {
            Some(target) => self.file_of(target),
            None => &path[..len],
        }
    }

    /// Every file that `module` uses, directly or through others.
    fn reach<'a>(&'a self, module: &'a [String]) -> BTreeSet<&'a [String]> {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![module]);
        while let Some(user) = waiting.pop() {
            let used = self.paths.get(user).into_iter().flatten().map(|path| self.file_of(path));
            waiting.extend(used.filter(|&file| file != user && reached.insert(file)));
        }
        reached
    }

    /// Each set of modules that use one another.
    pub fn circles(&self) -> BTreeSet<Vec<String>> {
        let reach =
            BTreeMap::from_iter(self.paths.keys().map(|module| (&module[..], self.reach(module))));
        let name = |module: &&[String]| {
            if module.is_empty() { "lib".to_owned() } else { module.join("::") }
        };
        let circles = reach.iter().map(|(module, reached)| {
            let leads_back =
                |other: &&&[String]| reach.get(**other).is_some_and(|all| all.contains(module));
            Vec::from_iter(reached.iter().filter(leads_back).map(name))
        });
        circles.filter(|circle| !circle.is_empty()).collect()
    }
}

/// The words and the punctuation of code, without its comments.
fn tokens(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in code.lines() {
        let mut rest = line.split("//").next().unwrap_or_default().trim_start();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let len = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            tokens.push(&rest[..len]);
            rest = rest[len..].trim_start();
        }
    }
    tokens
}

/// Takes a path, or a tree of them in braces, off the front of `tokens`. It starts from `path`.
fn read_tree(tokens: &mut &[&str], mut path: ModulePath) -> Vec<ModulePath> {
    while let Some(&token) = tokens.split_off_first() {
        match token {
            "{" => {
                let mut paths = Vec::new();
                while tokens.first().is_some_and(|&next| next != "}") {
                    paths.extend(read_tree(tokens, path.clone()));
                    let end = tokens.iter().position(|&next| next == "," || next == "}");
                    *tokens = &tokens[end.unwrap_or(tokens.len())..];
                    *tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
                }
                tokens.split_off_first();
                return paths;
            }
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            "self" => {}
            name => path.push(name.to_owned()),
        }
        let Some(rest) = tokens.strip_prefix(&["::"]) else { break };
        *tokens = rest;
    }
    vec![path]
}

#[test]
fn circles_are_found_through_parents_and_re_exports() {
    let circles = |parent: &str, a: &str, b: &str| {
        let files = [("lib.rs", ""), ("x/mod.rs", parent), ("x/a.rs", a), ("x/b.rs", b)];
        let files = files.map(|(file, text)| (file.into(), text.to_owned()));
        Vec::from_iter(Imports::of(&files).circles().iter().map(|circle| circle.join(" "))).concat()
    };
    assert_eq!(circles("", "use super::b::B;", "use std::fmt; // super::a::A"), "");
    assert_eq!(circles("", "use super::b::B;", "use crate::x::{a::{self, A}, C};"), "x::a x::b");
    assert_eq!(circles("mod a; pub use self::a::A;", "use super::Own;", ""), "");
    assert_eq!(circles("mod a; fn f() { a::g() }", "use super::f;", ""), "x x::a");
    assert_eq!(
        circles("pub(crate) use self::a::A;", "use super::b;", "use super::A;"),
        "x::a x::b"
    );
}

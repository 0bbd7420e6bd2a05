use ast_grep_language::LanguageExt;
use regex::Regex;

use super::grammar::{ENABLED, KINDS};
use super::*;

fn text(source: &str) -> Text {
    Text::decode(source.into()).unwrap()
}

fn constructs(path: &str, text: &Text) -> Vec<Occurrence> {
    Document::parse(path, text.clone()).constructs(std::slice::from_ref(&(0..text.line_count())))
}

/// Checks that each line has the constructs named beside it, and that the catalogue's hint finds them.
#[track_caller]
fn assert_lines(path: &str, lines: &[(&str, &[&str])]) {
    let source = text(&lines.iter().map(|(line, _)| format!("{line}\n")).collect::<String>());
    let found = constructs(path, &source);
    for (number, (line, expected)) in (0..).zip(lines) {
        let here: Vec<&Construct> = found.iter().filter(|o| o.line == number).map(|o| &o.construct).collect();
        let names: Vec<String> =
            here.iter().map(|construct| format!("{}:{}", construct.kind, construct.name)).collect();
        let catalogued: Vec<&str> = names.iter().filter_map(|name| name.strip_prefix("catalogue:")).collect();
        let (open, listed): (Vec<&str>, Vec<&str>) = expected.iter().partition(|name| name.contains(':'));
        assert_eq!(catalogued, listed, "{path}: {line}");
        for name in open {
            assert!(names.iter().any(|found| found == name), "{path}: {line}: no {name} in {names:?}");
        }
        for hint in here.iter().filter_map(|construct| catalogue::entry(construct)?.hint.as_ref()) {
            assert!(Regex::new(hint).unwrap().is_match(line), "{hint} misses {line}");
        }
    }
}

#[test]
fn the_tables_name_only_node_kinds_that_exist() {
    let exists = |language: Language, kind: &str| {
        ENABLED.iter().any(|entry| entry.1 == language && entry.0.get_ts_language().id_for_node_kind(kind, true) != 0)
    };
    for (&language, kinds) in KINDS.iter() {
        for kind in kinds.names() {
            assert!(exists(language, kind), "{language} has no {kind}");
        }
    }
    for matcher in catalogue::entries().iter().flat_map(|entry| &entry.matchers) {
        matcher.is_match("");
        for kind in &matcher.kinds {
            assert!(matcher.languages.iter().any(|&language| exists(language, kind)), "no grammar has {kind}");
        }
    }
}

#[test]
fn python() {
    assert_lines(
        "a.py",
        &[
            ("from typing import Optional  # noqa", &["suppress-lint", "import:Optional"]),
            ("@app.route('/')", &["decorator:app.route"]),
            ("def f(a: Optional[str], b: Path) -> Any:", &["any-type", "optional-type", "type:Path"]),
            ("    \"\"\"Docs.\"\"\"", &["doc-comment"]),
            ("    import os", &["import-in-function"]),
            ("    # Get the name", &["comment-in-function"]),
            ("    x = getattr(a, 'name')  # type: ignore", &["dynamic-attribute", "suppress-types"]),
            ("    s = '# no comment, and no print(1)'", &[]),
            ("    try:", &[]),
            ("        time.sleep(2)  # wait", &["comment-trailing", "sleep", "call-with:sleep(2)"]),
            ("    except Exception:", &["catch-all"]),
            ("        print('✅', flush=True)", &["debug-print", "emoji", "argument:flush=True"]),
        ],
    );
}

#[test]
fn typescript_and_javascript() {
    assert_lines(
        "a.tsx",
        &[
            ("import { useMemo } from 'react';", &["import:useMemo", "import:react"]),
            ("// TODO: later", &["todo"]),
            ("/*", &[]),
            (" * Copyright (c) The Shop", &["licence-header"]),
            (" */", &[]),
            ("const f = async (a: any) => {", &["any-type"]),
            ("  await page", &[]),
            ("    .waitForTimeout(200);", &["sleep", "call:waitForTimeout"]),
            ("  const b = a! as Row, c = [1] as const;", &["cast", "non-null-assertion"]),
            ("  const d = [1] as const;", &[]),
            ("  return <Box wide={true}>", &["call:<Box>", "argument:wide=true"]),
            ("    {/* The body */}", &["comment-in-function"]),
            ("  </Box>;", &[]),
            ("};", &[]),
        ],
    );
    assert_lines("a.js", &[("var a = 1;", &["var"]), ("console.log(a?.b());", &["debug-print", "call:b"])]);
}

#[test]
fn go_and_rust() {
    assert_lines(
        "a.go",
        &[
            ("package a", &[]),
            ("import \"io/ioutil\"", &["import:io/ioutil"]),
            ("func F(v interface{}) {", &["any-type"]),
            ("\tfmt.Println(v) //nolint", &["debug-print", "suppress-lint"]),
            ("\tpanic(Row{ID: 1})", &["panic", "argument:ID=1"]),
            ("}", &[]),
        ],
    );
    assert_lines(
        "a.rs",
        &[
            ("/// Docs.", &["doc-comment"]),
            ("#[allow(dead_code)]", &["suppress-lint"]),
            ("fn f() {", &[]),
            ("    use std::fs;", &["import-in-function"]),
            ("    let n = text.parse::<u8>().unwrap();", &["unwrap", "call:parse"]),
            ("    std::thread::sleep(d); dbg!(n);", &["debug-print", "sleep"]),
            ("}", &[]),
        ],
    );
}

#[test]
fn csharp_java_ruby_and_c() {
    assert_lines(
        "A.cs",
        &[
            ("using System.Linq;", &["import:System.Linq"]),
            ("#pragma warning disable CS0618", &["suppress-lint"]),
            ("class A { void F() {", &[]),
            (
                "foreach (var a in All<Row>()) Assert.IsTrue(true);",
                &["var", "call:All", "call-with:Assert.IsTrue(true)"],
            ),
            ("try { Thread.Sleep(5); } catch (Exception) { }", &["catch-all", "sleep", "swallowed-error"]),
            ("b = (byte)'a';", &["cast"]),
            ("c = (string?)\"a\";", &["cast"]),
            ("d = (int)-e;", &["cast"]),
            ("f = (List<int>)", &["cast"]),
            ("    g;", &[]),
            ("} }", &[]),
        ],
    );
    assert_lines(
        "A.java",
        &[
            ("@SuppressWarnings(\"all\") class A { void f() {", &["suppress-lint"]),
            ("System.out.println((String) a);", &["cast", "debug-print"]),
            ("} }", &[]),
        ],
    );
    assert_lines(
        "a.rb",
        &[
            ("# frozen_string_literal: true", &[]),
            ("=begin", &["comment-outside"]),
            ("=end", &[]),
            ("def f", &[]),
            ("  require 'csv'", &["import-in-function"]),
            ("  user&.send(:name, force: true)", &["dynamic-attribute", "argument:force=true"]),
            ("rescue => e", &["catch-all"]),
            ("end", &[]),
        ],
    );
    for path in ["a.c", "a.cpp"] {
        assert_lines(
            path,
            &[
                ("#include <stdio.h>", &["import:<stdio.h>"]),
                ("void f() { printf(\"a\"); p->go(); }", &["debug-print", "call:go"]),
            ],
        );
    }
}

#[test]
fn kotlin() {
    assert_lines(
        "A.kt",
        &[
            ("import kotlin.io.path.Path", &["import:kotlin.io.path.Path"]),
            ("/** Docs. */", &["doc-comment"]),
            ("@Suppress(\"unused\") @Ignore", &["skipped-test", "suppress-lint", "decorator:Ignore"]),
            ("suspend fun f(a: Any?, b: Row) {", &["any-type", "type:Row"]),
            ("    // Get the name", &["comment-in-function"]),
            ("    println(a!!.name)", &["debug-print", "non-null-assertion"]),
            ("    val c = a as Row", &["cast"]),
            ("    val d = a as? Row", &[]),
            ("    require(n > 0) { \"too few\" }", &["call:require"]),
            ("    fun <T : Any> g(t: T) = t", &[]),
            ("    b?.save(\"x\", force = true) { n++ }", &["call-with:save(\"x\")", "argument:force=true"]),
            ("    withTimeout(500) { delay(5) }", &["fixed-timeout", "sleep"]),
            ("    val e = mockk<Row>()", &["mock"]),
            ("    try { g() } catch (e: Exception) { }", &["catch-all", "swallowed-error"]),
            ("    try { g() } catch (e: IOException) { report(e) }", &[]),
            ("    runCatching { g() }.getOrNull()", &["swallowed-error"]),
            ("}", &[]),
        ],
    );
}

#[test]
fn swift() {
    assert_lines(
        "A.swift",
        &[
            ("import Foundation // swiftlint:disable:this all", &["suppress-lint", "import:Foundation"]),
            ("// MARK: - Rows", &[]),
            ("@Test(.disabled(\"slow\"))", &["skipped-test", "decorator:Test"]),
            ("func f(a: Any) async {", &["any-type"]),
            ("    /* Get the name */", &["comment-in-function"]),
            ("    let b = try! load(a as! Row)", &["cast", "force-try", "call:load"]),
            ("    let c = try load(a as? Row)", &[]),
            ("    print(b!.name, !c)", &["debug-print", "non-null-assertion"]),
            ("    try? await Task.sleep(nanoseconds: 5)", &["sleep", "swallowed-error", "argument:nanoseconds=5"]),
            ("    do { try g(dump[0]) } catch { }", &["swallowed-error"]),
            ("    fatalError(\"no\")", &["panic", "call-with:fatalError(\"no\")"]),
            ("}", &[]),
        ],
    );
}

#[test]
fn the_package_before_a_type_is_no_type() {
    for (path, source) in [("A.kt", "val a: com.shop.Row = b\n"), ("A.swift", "let a: Shop.Row = b\n")] {
        let found = constructs(path, &text(source));
        let types = found.iter().filter(|found| found.construct.kind == ConstructKind::Type);
        assert_eq!(Vec::from_iter(types.map(|found| &*found.construct.name)), ["Row"], "{source}");
    }
}

#[test]
fn php() {
    assert_lines(
        "a.php",
        &[
            ("<p>Don't call var_dump($a) // here</p>", &[]),
            ("<?php use App\\Row; // phpcs:ignore", &["suppress-lint", "import:App\\Row"]),
            ("#[Test]", &["decorator:Test"]),
            ("function f(mixed $a, Row $b) {", &["any-type", "type:Row"]),
            ("    # Get the name", &["comment-in-function"]),
            ("    \\var_dump((int) $a); // @phpstan-ignore-line", &["debug-print", "suppress-types"]),
            ("    $b?->dump(1, force: true);", &["call-with:dump(1)", "argument:force=true"]),
            ("    Http::get(new Url('a'), ['timeout' => 5]);", &["fixed-timeout", "call:Http.get", "call:Url"]),
            ("    $this->markTestSkipped($this->createMock($a));", &["mock", "skipped-test"]),
            ("    @unlink($a);", &["swallowed-error"]),
            ("    // $b->save($a);", &["comment-in-function", "commented-out-code"]),
            ("    try { usleep(5); } catch (\\Throwable $e) { }", &["catch-all", "sleep", "swallowed-error"]),
            ("} ?>", &[]),
            ("<b><?= print_r($a) ?></b>", &["debug-print"]),
        ],
    );
}

#[test]
fn only_the_script_of_a_component_is_code() {
    for (path, opening, closing) in [
        ("a.vue", "<script setup lang=\"ts\">", "</script>"),
        ("a.svelte", "<script>", "</script>"),
        ("a.astro", "---", "---"),
    ] {
        assert_lines(
            path,
            &[
                (opening, &[]),
                ("const a = <T>(b: any) => b; // Pass it on", &["any-type", "comment-trailing"]),
                (closing, &[]),
                ("<p>Don't write console.log(a) // here</p>", &[]),
                ("<script>console.log(a)</script>", &["debug-print"]),
            ],
        );
    }
    assert_lines("a.vue", &[("<script lang=\"tsx\">", &[]), ("f(<Box />);", &["call:<Box>"]), ("</script>", &[])]);
}

#[test]
fn patterns_match_at_their_place_in_the_file() {
    for (path, language, pattern, source, expected) in [
        ("a.kt", "kotlin", "$A!!", "fun f() {\n  g(a!!)\n}", "a!!"),
        ("a.swift", "swift", "try! $A", "let a = try f()\nlet b = try! g()", "try! g()"),
        ("a.php", "php", "var_dump($$$A)", "<p>é var_dump($a)</p>\n<?php f(var_dump($b)) ?>", "var_dump($b)"),
        ("a.php", "php", "$this->go($A)", "<?php $that->go(1);\n$a = $this->go(2);", "$this->go(2)"),
        ("a.php", "php", "echo $A;", "<?php\necho $a;", "echo $a;"),
        ("a.vue", "typescript", "log($A)", "<p>é log(1)</p>\n<script>log(2)</script>", "log(2)"),
    ] {
        let Ok(pattern) = pattern::Pattern::new(pattern, language) else { panic!("{pattern} is refused") };
        let text = text(source);
        let file = pattern::Searchable::parse(path, &text).unwrap();
        let found = pattern.find(&file, &text, std::slice::from_ref(&(0..text.line_count())), None);
        let places: Vec<_> = found.into_iter().map(|found| (found.line, &source[found.bytes])).collect();
        assert_eq!(places, [(1, expected)], "{path}");
    }
}

#[test]
fn swallowed_errors() {
    const SWALLOWED: &[&str] = &["swallowed-error"];
    assert_lines(
        "a.rs",
        &[
            ("fn f() {", &[]),
            ("    let a = read(p).ok();", SWALLOWED),
            ("    let b = read(p).unwrap_or_default();", SWALLOWED),
            ("    let e = read(p).unwrap_or_else(|_| e);", SWALLOWED),
            ("    let _ = remove(p);", SWALLOWED),
            ("    if let Ok(c) = read(p) {}", SWALLOWED),
            ("    let d = read(p).ok_or(e)?;", &[]),
            ("}", &[]),
        ],
    );
    assert_lines(
        "a.go",
        &[
            ("package a", &[]),
            ("func F() {", &[]),
            ("\tv, _ := os.Open(p)", SWALLOWED),
            ("\t_, err := f()", &[]),
            ("}", &[]),
        ],
    );
    assert_lines(
        "a.py",
        &[
            ("try: f()", &[]),
            ("except KeyError:", &[]),
            ("    pass", SWALLOWED),
            ("except OSError:", &[]),
            ("    log(1)", &[]),
            ("    pass", &[]),
            ("with suppress(OSError): f()", SWALLOWED),
        ],
    );
    assert_lines(
        "a.ts",
        &[
            ("try { f() } catch {", &["try-catch"]),
            ("  // Ignore it", &["comment-outside", "swallowed-error"]),
            ("}", &[]),
            ("try { f() } catch (e) { report(e) }", &["try-catch"]),
            ("f().catch(() => {});", SWALLOWED),
        ],
    );
    assert_lines("a.rb", &[("f rescue nil", SWALLOWED)]);
}

#[test]
fn what_reviewers_remove_from_tests_and_around_code() {
    for (path, line, ids) in [
        ("a.py", "@pytest.mark.skip(reason='slow')\ndef f(): pass", &["skipped-test"][..]),
        ("a.py", "@pytest.mark.skipif(windows)\ndef f(): pass", &[]),
        ("a.ts", "test.only(name, f);", &["skipped-test"]),
        ("a.go", "func F() { t.Skip() }", &["skipped-test"]),
        ("a.rs", "#[ignore] fn f() {}", &["skipped-test"]),
        ("A.cs", "class A { [Fact(Skip = why)] void F() {} }", &["skipped-test"]),
        ("A.java", "class A { @Disabled void f() {} }", &["skipped-test"]),
        ("a.rb", "xit(name)", &["skipped-test"]),
        ("a.py", "with patch.object(a, b): pass", &["mock"]),
        ("a.py", "client.patch(url)", &[]),
        ("a.ts", "vi.mock(path);", &["mock"]),
        ("a.rb", "allow(a).to receive(:b)", &["mock"]),
        ("A.cs", "class A { object a = new Mock<B>(); }", &["mock"]),
        ("a.py", "get(url, timeout=30)", &["fixed-timeout"]),
        ("a.py", "get(url, timeout=LIMIT)", &[]),
        ("a.ts", "find(a, { timeout: 5000 });", &["fixed-timeout"]),
        ("A.cs", "class A { void F() { a.CancelAfter(TimeSpan.FromSeconds(5)); } }", &["fixed-timeout"]),
        ("a.py", "old = new  # Kept for backward compatibility", &["comment-trailing", "compatibility-shim"]),
        ("a.ts", "// await save(row);", &["comment-outside", "commented-out-code"]),
        ("a.py", "# rows = load(path)", &["comment-outside", "commented-out-code"]),
        ("a.py", "# Load the rows (all of them)", &["comment-outside"]),
    ] {
        let mut lines: Vec<(&str, &[&str])> = line.lines().map(|line| (line, &[][..])).collect();
        lines[0].1 = ids;
        assert_lines(path, &lines);
    }
}

#[test]
fn a_scratch_file_is_known_by_its_path() {
    for path in ["IMPLEMENTATION_SUMMARY.md", "docs/cart-plan.md", "src/a.rs.orig", "debug_cart.py", "test_fix.sh"] {
        assert!(scratch_trait(path).is_some(), "{path}");
    }
    for path in ["README.md", "docs/explanation.md", "tests/test_cart.py", "src/report.rs"] {
        assert_eq!(scratch_trait(path), None, "{path}");
    }
}

#[test]
fn prose_is_words_outside_code() {
    let source = text("It works seamlessly — 🚀\n```\nseamlessly\n```\n");
    let found = constructs("a.md", &source);
    let names: Vec<&str> = found.iter().map(|occurrence| &*occurrence.construct.name).collect();
    assert_eq!(
        names,
        ["em-dash", "emoji", "it works", "it works seamlessly", "seamlessly", "works", "works seamlessly"]
    );
}

#[test]
fn other_files_get_comments() {
    assert_lines(
        "ci.yml",
        &[("# Build it", &["comment-outside"]), ("a: b # why", &["comment-trailing"]), ("a: 'b # c'", &[])],
    );
    assert_lines("a.sql", &[("-- All", &["comment-outside"]), ("select 1; -- why", &["comment-trailing"])]);
    assert_lines("a.html", &[("<!-- All -->", &["comment-outside"]), ("<p> <!-- why -->", &["comment-trailing"])]);
}

#[test]
fn definitions_are_told_from_uses() {
    for (path, source) in [
        ("a.py", "x = load_rows()\ndef load_rows(): pass"),
        ("a.ts", "function f() { const load_rows = 1 }\nexport const load_rows = () => 1"),
        ("a.go", "package a\nfunc (s *S) load_rows() {}"),
        ("a.rs", "\npub fn load_rows() {}"),
        ("A.cs", "class A {\nstatic List<int> load_rows() { }\n}"),
        ("A.java", "class A {\nint[] load_rows() { }\n}"),
        ("a.rb", "class A\ndef self.load_rows; end\nend"),
        ("a.c", "\nchar *load_rows(void) { }"),
        ("a.kt", "fun f() { fun load_rows() {} }\nfun load_rows() {}"),
        ("a.swift", "func f() -> load_rows { }\nfunc load_rows() {}"),
        ("a.php", "<?php class A {\nstatic function load_rows() { }\n}"),
        ("a.svelte", "<p>{load_rows()}</p><script>\nexport function load_rows() {}\n</script>"),
    ] {
        assert_eq!(definition_line(path, &text(source), "load_rows"), Some(1), "{path}");
        let (lead, rest) = source.lines().nth(1).unwrap().split_once("load_rows").unwrap();
        assert!(may_define(lead, rest), "{path}");
    }
    assert!(!may_define("  return ", "()"));
    assert!(!may_define("  a => ", "()"));
}

#[test]
fn deep_nesting_is_survived() {
    let source = text(&format!("a = {}f(1){}\n", "[".repeat(20_000), "]".repeat(20_000)));
    let found = constructs("a.js", &source);
    assert!(found.iter().any(|occurrence| &*occurrence.construct.name == "f"));
}

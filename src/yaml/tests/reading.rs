//! What text means, and why it is refused. The expected values are kubectl 1.34's.

use crate::yaml::{Position, Problem, Stream, decode, emit::to_yaml, value};

fn problem(text: &str) -> Problem {
    let stream = Stream::parse(text.to_owned());
    stream.and_then(|stream| stream.documents().next().unwrap().value()).unwrap_err().problem
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (text, json) in [
        ("[0644, 0o644, 012, 08, 0x1F, -0X1f, 0b101, 1_000, +1]", "[420,420,10,8,31,-31,5,1000,1]"),
        ("[1e3, 1.0, 1.10, .5, 1., 09.5]", "[1000,1,1.1,0.5,1,9.5]"),
        ("[y, Yes, ON, n, no, Off]", "[true,true,true,false,false,false]"),
        (
            "[yEs, tRue, _1, 1e999, 1:30, =, 2001-01-01, ._5]",
            r#"["yEs","tRue","_1","1e999","1:30","=","2001-01-01","._5"]"#,
        ),
        ("[~, null, Null, NULL, !!null '']", "[null,null,null,null,null]"),
        ("[!!str 012, !foo 12, !!binary aGk=, !!int '12']", r#"["012","12","hi",12]"#),
        ("{yes: 1, 012: 2, 1.10: 3}", r#"{"true":1,"10":2,"1.1":3}"#),
        (
            "[&b {p: 1}, &c {p: 3}, {p: 2, <<: *b}, {<<: [*b, *c]}]",
            r#"[{"p":1},{"p":3},{"p":1},{"p":1}]"#,
        ),
        ("a: |\n  no final line break", r#"{"a":"no final line break\n"}"#),
    ] {
        assert_eq!(value(text).to_string(), json);
    }
    assert_eq!(problem("a: .inf"), Problem::Scalar(".inf".into()));
}

#[test]
fn strings_are_quoted_unless_every_reader_agrees() {
    for text in ["on", "yEs", "0644", "1e3", "1:30", "2001-01-01", "=", "null", "", "a: b", "0x1F"]
    {
        assert_eq!(to_yaml(&text.into()), format!("\"{text}\"\n"));
    }
    for text in ["20Gi", "postgres:16", "--flag=1", "$(A)-b", "/var/lib", "500m"] {
        assert_eq!(to_yaml(&text.into()), format!("{text}\n"));
    }
}

#[test]
fn a_duplicate_key_names_both_lines() {
    let expected = Problem::DuplicateKey { key: "a".into(), first: 1, second: 3 };
    assert_eq!(problem("a: 1\nb: 2\n'a': 3\n"), expected);
}

#[test]
fn keys_that_kubectl_refuses_are_refused() {
    for text in [": a", "~: a", "null: a", "?\n: a", "[a]: b", "? {a: b}\n: c"] {
        assert_eq!(problem(text), Problem::Key, "{text}");
    }
    assert_eq!(value("{'null': 1, '': 2}").to_string(), r#"{"null":1,"":2}"#);
}

#[test]
fn broken_yaml_has_a_line_and_column() {
    let error = Stream::parse("a: 1\nü: b: c\n".to_owned()).unwrap_err();
    assert_eq!(error.place.map(|place| place.start), Some(Position { line: 2, column: 5 }));
}

#[test]
fn pasted_text_fails_with_its_cause() {
    for (text, space) in [
        ("a:\u{a0}1\nb: 2\n", '\u{a0}'),
        ("a: 1\r\nb:\u{3000}2\r\n\r\nc: 3\r\n", '\u{3000}'),
        ("a:\n- b\n-\u{202f}c\n- d\n", '\u{202f}'),
    ] {
        assert_eq!(problem(text), Problem::FalseSpace(space), "{text}");
    }
    assert!(matches!(problem("a: 'b:\u{a0}c' # \u{a0}\nd: e\u{a0}f: g\n"), Problem::Syntax(_)));
    assert!(problem("```yaml\na: 1\n```\n").help().contains("Markdown fence"));
}

#[test]
fn templates_are_told_from_broken_yaml_that_holds_braces() {
    assert_eq!(problem("a: {{ .Values.a }}\n"), Problem::Template);
    assert_eq!(problem("a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}\n"), Problem::Template);
    assert!(matches!(problem("a: |\n  {{ $x }}\n# {{\nb: '{{'\nc: d: e\n"), Problem::Syntax(_)));
}

#[test]
fn concatenated_files_are_read_as_kubectl_reads_them() {
    for text in [
        "{\"a\":1}\n{\"a\":2}",
        "\u{feff}a: 1\n---\n# b\n\u{feff}a: 2\n",
        "{\"a\":1}{\"a\":2}",
        "a: 1\n---\n\u{feff}a: 2\n",
    ] {
        let stream = Stream::parse(text.to_owned()).unwrap();
        let values: Vec<_> = stream.documents().map(|root| root.text_of("a")).collect();
        assert_eq!(values, ["1", "2"], "{text}");
    }
}

#[test]
fn a_stray_byte_order_mark_hides_nothing_above_it() {
    for text in ["{\"a\": 1}\n\u{feff}{\"a\": 2}", "{a: [1,\n\u{feff}b: 2", " \u{feff}a: 1"] {
        assert!(matches!(problem(text), Problem::Syntax(_)), "{text}");
    }
}

#[test]
fn utf16_is_read_and_malformed_text_is_refused() {
    assert_eq!(decode(b"\xff\xfea\0:\0").unwrap(), "a:");
    let error = decode(b"a: 1\n# caf\xe9\n").unwrap_err();
    assert_eq!((error.problem, error.place.unwrap().start.line), (Problem::Encoding, 2));
}

#[test]
fn limits_hold_through_aliases() {
    let nested = |depth: usize, inner: &str| "[".repeat(depth) + inner + &"]".repeat(depth);
    assert!(Stream::parse(nested(200, "")).is_ok());
    assert_eq!(problem(&nested(201, "")), Problem::TooDeep);
    assert_eq!(problem(&nested(5000, "")), Problem::TooDeep);
    assert_eq!(
        problem(&format!("- &a {}\n- {}", nested(150, ""), nested(150, "*a"))),
        Problem::TooDeep
    );
    assert_eq!(problem("&a [*a]"), Problem::RecursiveAlias);
    let long = format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(100));
    assert_eq!(problem(&long), Problem::TooManyAliases);
}

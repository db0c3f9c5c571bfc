//! The cutting of an imported file into documents. The binary has no library, so its module is compiled in here.

#[path = "../../src/cli/commands/import/documents.rs"]
mod documents;

use std::io::{BufReader, Read};

use crate::{fuzz, mutate};

#[test]
fn documents_lose_no_byte_and_know_their_lines() {
    let examples = ["{\"spans\": []}\n{\"logs\": [1]}\r\n\n{}", "{\n  \"resourceSpans\": [\n    {}\n  ]\n}\n{}\n"];
    fuzz("import", 1_000, &examples, mutate::bytes, |file| {
        let mut documents = documents::Documents::new(BufReader::with_capacity(7, file));
        let (mut read, mut lines, mut all_json) = (Vec::new(), 1, true);
        while let Some(line) = documents.advance().unwrap() {
            assert_eq!(line, lines);
            let start = read.len();
            assert!(documents.read_to_end(&mut read).unwrap() > 0);
            let document = &read[start..];
            assert!((start == 0 || document[0] == b'{') && !document.windows(2).any(|pair| pair == b"\n{"));
            lines += document.iter().filter(|byte| **byte == b'\n').count();
            assert!(documents.skip_rest().unwrap() <= lines);
            all_json &= serde_json::from_slice::<serde::de::IgnoredAny>(document).is_ok();
        }
        assert_eq!(read, file);
        all_json
    });
}

//! What the manual shows is promised to keep working, so all of its Rust must be compiled.

use std::fs;
use std::path::Path;

#[test]
fn every_rust_example_in_the_docs_is_a_doc_test() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let library = fs::read_to_string(root.join("src/lib.rs")).unwrap();
    for entry in fs::read_dir(root.join("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        let page = fs::read_to_string(&path).unwrap();
        assert!(!page.contains("```rust,ignore"), "{name} skips an example");
        if page.contains("```rust") {
            let is_included = library.contains(&format!("include_str!(\"../docs/{name}\")"));
            assert!(is_included, "add {name} to `mod manual` in src/lib.rs");
        }
    }
}

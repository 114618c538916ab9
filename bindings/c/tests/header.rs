//! Checks that the C header and the LuaJIT declarations match the Rust source.

use std::fs;
use std::path::Path;

use cbindgen::{Builder, Config};

#[test]
fn generated_declarations_match_source() {
    let crate_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let header = Config::from_file(crate_directory.join("cbindgen.toml")).unwrap();
    let mut lua = header.clone();
    lua.documentation = false;
    lua.cpp_compat = false;
    lua.include_guard = None;
    lua.sys_includes.clear();
    lua.header =
        Some("-- Generated together with delvegen.h, which documents each declaration.\nreturn [[".into());
    lua.trailer = Some("]]".into());
    for (config, path) in [(header, "include/delvegen.h"), (lua, "../lua/delvegen/declarations.lua")] {
        let mut generated = Vec::new();
        Builder::new()
            .with_config(config)
            .with_src(crate_directory.join("src/lib.rs"))
            .generate()
            .unwrap()
            .write(&mut generated);
        if std::env::var_os("DELVEGEN_REPIN").is_some() {
            fs::write(crate_directory.join(path), &generated).unwrap();
        }
        assert!(
            fs::read(crate_directory.join(path)).unwrap() == generated,
            "{path} is out of date; regenerate it with: DELVEGEN_REPIN=1 cargo test -p delvegen-c"
        );
    }
}

//! Run with `JPI_UPDATE_HEADER=1` after a change to `src/abi.rs`.

use cbindgen::{Builder, Config, Language, Style};

const HEADER: &str = "include/jpi_plugin.h";
const OPENING: &str = "\
/* The C ABI of jpi's plug-ins. Generated from plugin-bridge's src/abi.rs; do not edit. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>";
const CLOSING: &str = "\
/* The one function that a plug-in exports. */
#ifdef __cplusplus
extern \"C\"
#endif
__attribute__((visibility(\"default\"))) const JpiPlugin *jpi_plugin(void);";

#[test]
fn the_header_is_the_one_that_the_abi_generates() {
    let mut config = Config::default();
    (config.language, config.style, config.no_includes, config.usize_is_size_t) =
        (Language::C, Style::Both, true, true);
    let builder = Builder::new().with_config(config).with_src("src/abi.rs").include_item("JpiPlugin");
    let mut generated = Vec::new();
    builder.with_header(OPENING).with_trailer(CLOSING).generate().unwrap().write(&mut generated);
    if std::env::var_os("JPI_UPDATE_HEADER").is_some() {
        std::fs::write(HEADER, &generated).unwrap();
    }
    assert_eq!(std::fs::read_to_string(HEADER).unwrap(), String::from_utf8(generated).unwrap());
}

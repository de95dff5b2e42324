//! Whatever the wire decoders accept stays inside its bytes and survives a round trip.
#![no_main]

use tptp_protocol::wire::{self, Data};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut framed = [&wire::encode(&[])[..24], input].concat();
    let len = framed.len() as u32;
    framed[16..20].copy_from_slice(&len.to_be_bytes());
    for bytes in [input, &framed] {
        if let Ok(Some((commands, len))) = wire::decode(bytes) {
            assert!(len <= bytes.len());
            assert_eq!(wire::decode(&wire::encode(&commands)).unwrap().unwrap().0, commands);
        }
        if let Ok(Some(data)) = Data::decode(bytes) {
            assert_eq!(Data::decode(&[&data.header(), data.payload].concat()), Ok(Some(data)));
        }
    }
    let _ = wire::split_arguments(&String::from_utf8_lossy(input));
});

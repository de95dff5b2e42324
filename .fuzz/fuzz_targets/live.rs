//! A frame of the live protocol is refused, or reads back the same once written. Any query gets an answer.
#![no_main]

use jpi_live::Ledger;
use jpi_live::protocol::{Reply, Request, decode, encode, receive};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (receive::<Request>(bytes), decode::<Reply>(bytes));
    let Ok(request) = decode::<Request>(bytes) else { return };
    assert_eq!(decode::<Request>(&encode(&request)).unwrap(), request);
    if let Request::Query { query, .. } = request {
        Ledger::default().answer(0, &query);
    }
});

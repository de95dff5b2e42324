//! The page, in a real browser.

use jpi_report::diff::Diff;
use jpi_report::{Profile, View, html};

use crate::browser::{Browser, DOWN, ENTER, ESCAPE, LEFT, RIGHT};
use crate::trace::{HOSTILE, Trace, shop};
use crate::written;

fn open(browser: &Browser, page: &[u8], state: &str) {
    browser.go(&format!("file://{}#{state}", browser.file("page.html", page).display()));
    settle(browser);
}

/// Waits until the view that the URL names is drawn.
fn settle(browser: &Browser) {
    browser.wait_for("document.body.dataset.shown === (location.hash || '#')");
    browser.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
}

fn page_of(profile: &Profile) -> Vec<u8> {
    written(|out| html::write(&View::new(profile), out))
}

fn reload(browser: &Browser) {
    browser.go(browser.eval("location.href").as_str().unwrap());
    settle(browser);
}

#[test]
fn the_page_works_in_a_browser() {
    let Some(browser) = Browser::start() else { return };
    let page = page_of(&shop().profile());
    every_view_shows_names_as_text(&browser, &page);
    the_flame_graph_zooms_searches_and_inverts(&browser, &page);
    tables_sort_and_lead_to_callers(&browser, &page);
    the_tree_and_the_timeline_follow_the_keys(&browser, &page);
    a_long_timeline_can_be_left_and_squeezed(&browser);
    estimates_and_folded_time_are_marked(&browser);
    the_heap_marks_its_estimates_and_sorts_by_age(&browser);
    a_diff_shows_both_figures(&browser);
    assert_eq!(browser.errors(), [] as [serde_json::Value; 0]);
}

fn every_view_shows_names_as_text(browser: &Browser, page: &[u8]) {
    open(browser, page, "");
    let findings = browser.text(".findings");
    assert!(
        findings.lines().take(2).any(|line| line.starts_with("main is deadlocked: it wants shop.Stock#1")),
        "{findings}"
    );
    assert!(findings.contains("db.Query.run() takes 67.6% of the time itself: 48.0 ms in 8 calls."), "{findings}");
    let tabs = |row: &str| -> Vec<String> {
        serde_json::from_value(browser.eval(&format!("[...document.querySelectorAll('{row} a')].map((tab) => tab.id)")))
            .unwrap()
    };
    let mut shown = std::collections::BTreeSet::new();
    let mut visit = |tab: &String| {
        browser.type_in(&format!("#{tab}"), ENTER);
        browser.wait_for(&format!("document.getElementById('{tab}').ariaCurrent === 'page'"));
        settle(browser);
        assert_eq!(browser.eval("document.querySelectorAll('b').length"), 0, "{tab}");
        browser.screenshot(tab);
        shown.insert(browser.eval("location.hash").to_string());
    };
    for topic in tabs("#topics") {
        visit(&topic);
        tabs("#views").iter().for_each(&mut visit);
    }
    assert_eq!(shown.len(), 15, "{shown:?}");
    assert!(tabs("#topics").len() < 10);
    open(browser, page, "view=threads");
    assert_eq!(browser.eval("document.querySelector('tbody tr:last-child td:last-child').textContent"), HOSTILE);
    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    reload(browser);
    assert_ne!(background(), light);
}

fn the_flame_graph_zooms_searches_and_inverts(browser: &Browser, page: &[u8]) {
    open(browser, page, "view=flame&theme=dark");
    assert_eq!(browser.text(".status"), "71.0 ms (100.0%)   all");
    browser.type_in("canvas", &[DOWN, DOWN, RIGHT, LEFT, ENTER].concat());
    browser.press("/query");
    reload(browser);
    assert_eq!(browser.text(".status"), "52.0 ms (73.2%), self 8.00 ms, 4 calls   shop.Cart.checkout()");
    assert_eq!(browser.text("#matched"), "67.6% matched");
    browser.screenshot("flame-zoomed");
    browser.type_in("canvas", ESCAPE);
    assert_eq!(browser.text(".status"), "71.0 ms (100.0%)   all");

    browser.click("#direction option[value=inverted]");
    settle(browser);
    browser.type_in("canvas", DOWN);
    assert_eq!(browser.text(".status"), "48.0 ms (67.6%)   db.Query.run()");
    browser.press(&[DOWN, RIGHT].concat());
    assert_eq!(browser.text(".status"), "8.00 ms (11.3%)   shop.Main.main()");
    assert_eq!(browser.text("#matched"), "67.6% matched");

    open(browser, page, "view=flame&thread=main&measure=calls");
    assert_eq!(browser.text(".status"), "17 (100.0%)   all");
    // Just below the middle of the canvas is the row of `checkout`.
    browser.eval(
        "[document.querySelector('canvas')].map((it, _, __, box = it.getBoundingClientRect()) => it.dispatchEvent(\
         new MouseEvent('click', { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 + 8 })))",
    );
    let status = browser.text(".status");
    assert!(status.ends_with("shop.Cart.checkout()"), "{status}");
    browser.eval("history.back()");
    browser.wait_for("document.querySelector('.status').innerText.endsWith('all')");
}

fn tables_sort_and_lead_to_callers(browser: &Browser, page: &[u8]) {
    open(browser, page, "view=methods");
    browser.type_in("#sort-total", ENTER);
    browser.wait_for("document.querySelector('tbody a').innerText === 'shop.Main.main()'");
    browser.press("/run");
    reload(browser);
    assert_eq!(browser.text("tbody"), "48.0 ms\t67.6%\t48.0 ms\t8\t2.00 ms\t10.0 ms\tdb.Query.run()");
    browser.click("tbody a");
    settle(browser);
    assert_eq!(browser.text("section tbody"), "40.0 ms\t4\tshop.Cart.checkout()\n8.00 ms\t4\tshop.Main.main()");
    browser.screenshot("method");
}

fn the_tree_and_the_timeline_follow_the_keys(browser: &Browser, page: &[u8]) {
    open(browser, page, "view=tree");
    let rows = || browser.eval("document.querySelectorAll('tbody tr').length");
    assert_eq!(rows(), 7);
    browser.type_in("tbody tr", &[DOWN, DOWN, LEFT].concat());
    assert_eq!(
        (rows(), browser.text("tr:focus")),
        (5.into(), "52.0 ms\t73.2%\t8.00 ms\t4\t▸ shop.Cart.checkout()".into())
    );

    open(browser, page, "view=calls-timeline");
    browser.type_in("#canvas", &[DOWN, RIGHT, ENTER].concat());
    assert_eq!(browser.text(".status"), "2.00 ms at 14.0 ms   db.Query.run()");
    browser.wait_for("location.hash.endsWith('from=13900000&to=16100000')");
    open(browser, page, "view=threads-timeline");
    browser.type_in("#canvas", &[DOWN, RIGHT].concat());
    assert_eq!(browser.text(".status"), "9.00 ms at 71.0 ms   blocked on shop.Stock#1, held by main");
}

/// With no room for it, an axis in steps of nanoseconds would never be finished.
fn a_long_timeline_can_be_left_and_squeezed(browser: &Browser) {
    open(browser, &page_of(&Trace::new().call("a.B.hour", 3_600_000_000_000).profile()), "view=calls-timeline");
    browser.eval("document.body.style.width = '100px'");
    settle(browser);
    browser.type_in("#tab-methods", ENTER);
    settle(browser);
    assert_eq!(browser.text("tbody a"), "a.B.hour()");
}

fn estimates_and_folded_time_are_marked(browser: &Browser) {
    let page = page_of(&crate::calls::folded().profile());
    open(browser, &page, "");
    assert!(browser.text(".warning").contains("5 calls were folded"));
    assert!(browser.text("tbody").starts_with("~60 ns\t60.0%\t>=90 ns"));
    browser.type_in("canvas", &[DOWN, DOWN].concat());
    assert_eq!(browser.text(".status"), "50 ns (50.0%)   [folded]");
    open(browser, &page, "view=flame&direction=inverted");
    browser.type_in("canvas", DOWN);
    assert_eq!(browser.text(".status"), "~60 ns (60.0%)   T.f()   (estimated)");
}

fn the_heap_marks_its_estimates_and_sorts_by_age(browser: &Browser) {
    let page =
        page_of(&Trace::new().sampled_site("a.Young", 20, 2, 180).sampled_site("a.Old\u{202e}", 10, 1, 100).profile());
    open(browser, &page, "view=allocations&sort=mean+age");
    assert!(browser.text("tbody tr").ends_with("~10.0\ta.Old\\u{202e}"));
    assert_eq!(browser.text("#tab-sites"), "Allocation sites");
    assert_eq!(browser.eval("getComputedStyle(document.querySelector('td:last-child')).whiteSpace"), "nowrap");
    open(browser, &page, "view=tree&measure=bytes");
    assert_eq!(browser.text("tbody tr"), "300 B\t100.0%\t0 B\t30\t~30 B\t~3\t▾ all");
}

fn a_diff_shows_both_figures(browser: &Browser) {
    let mut slower = shop();
    slower.thread = 1;
    slower.enter("shop.Main.main").call("db.Query.run", 8_000_000).exit();
    let profiles = [shop().profile(), slower.profile()];
    let views = [View::new(&profiles[0]), View::new(&profiles[1])];
    open(browser, &written(|out| Diff::new(&views[0], &views[1]).write_html(out)), "");
    browser.type_in("canvas", &[DOWN, DOWN, RIGHT].concat());
    assert_eq!(browser.text(".status"), "8.00 ms → 16.0 ms (+100.0%)   db.Query.run()");
    assert!(browser.text("tbody").starts_with("+8.00 ms\t+16.7%\t48.0 ms\t56.0 ms"));
    browser.screenshot("diff");
}

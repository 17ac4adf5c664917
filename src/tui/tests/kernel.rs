//! The links between a kernel's source and its instructions.

use super::Replay;

fn linked_kernel() -> Replay {
    let mut replay = Replay::new().press("\n3");
    replay.screen(120, 30);
    replay
}

#[test]
fn each_cursor_follows_the_other() {
    let cursors = |keys| {
        let inspector = linked_kernel().press(keys).app.inspector;
        (inspector.instructions.cursor, inspector.source.cursor)
    };
    assert_eq!(["", "jj", "G"].map(cursors), [(0, 0), (2, 1), (3, 2)]);
    // From the source, Enter goes round the instructions of the line.
    assert_eq!(["\tj", "\tj\n", "\tj\n\n"].map(cursors), [(1, 1), (2, 1), (1, 1)]);
}

#[test]
fn a_long_source_line_is_wrapped() {
    insta::assert_snapshot!("source_wrapped", linked_kernel().press("\tj").screen(50, 20));
}

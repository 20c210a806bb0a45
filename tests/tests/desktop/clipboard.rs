use std::{io::Cursor, thread, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use deskhand_tests::{Agent, Machine, Process, eventually, json, text};
use image::{ExtendedColorType, ImageFormat, Rgba, RgbaImage, codecs::bmp::BmpEncoder};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    paster::Paster,
    stage::{App, PYTHON, image_bytes, stage},
};

/// Another program copies something, and holds it while the process lives.
fn copy(machine: &Machine, format: &str, content: &[u8]) -> Process {
    let file = machine.write("copied", content);
    let argv = [
        "-quiet",
        "-selection",
        "clipboard",
        "-t",
        format,
        text(&file),
    ];
    let process = machine.spawn(machine.command("xclip").args(argv));
    eventually("it is copied", || {
        machine
            .try_run(&["xclip", "-o", "-selection", "clipboard", "-t", "TARGETS"])
            .stdout
            == format!("TARGETS\n{format}\n")
    });
    process
}

fn png(picture: &RgbaImage) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, ImageFormat::Png).unwrap();
    file.into_inner()
}

fn decode(file: &[u8]) -> RgbaImage {
    image::load_from_memory(file).unwrap().into_rgba8()
}

#[test]
fn text_passes_both_ways_and_outlives_the_call() {
    let (desk, agent) = stage();
    assert_eq!(agent.ok("clipboard.read", json!({}))["empty"], true);
    for text in ["héllo\r\n中文 🙂", "", &"長".repeat(1 << 20)] {
        agent.ok("clipboard.write", json!({"text": text}));
        assert!(desk.run(&["xclip", "-o", "-selection", "clipboard"]) == text);
        assert!(agent.ok("clipboard.read", json!({"maxBytes": 4 << 20}))["text"] == text);
    }
    let _owner = copy(&desk, "STRING", b"caf\xe9");
    let read = agent.ok("clipboard.read", json!({}));
    assert_eq!(
        (&read["text"], &read["untrusted"]),
        (&json!("café"), &json!(true))
    );
}

#[test]
fn a_large_item_that_comes_in_pieces_is_read_in_pages() {
    let (desk, agent) = stage();
    let _owner = copy(
        &desk,
        "UTF8_STRING",
        ("中".repeat(2 << 20) + "END").as_bytes(),
    );
    let first = agent.ok("clipboard.read", json!({}));
    assert_eq!(
        (&first["truncated"], &first["nextByteOffset"]),
        (&json!(true), &json!(65_535))
    );
    assert_eq!(
        agent.ok("clipboard.read", json!({"byteOffset": (6 << 20) - 3}))["text"],
        "中END"
    );
}

#[test]
fn pictures_pass_both_ways_with_their_transparency() {
    let (desk, agent) = stage();
    let picture = RgbaImage::from_fn(40, 30, |x, y| Rgba([x as u8, y as u8, 200, 100 + x as u8]));

    let url = format!(
        "data:image/png;base64,{}",
        BASE64_STANDARD.encode(png(&picture))
    );
    agent.ok("clipboard.write", json!({"image": url}));
    agent.fails(
        "clipboard.write",
        json!({"image": "bm90IGEgcGljdHVyZQ=="}),
        "INVALID_ARGUMENTS",
    );
    desk.run(&[
        "sh",
        "-c",
        "xclip -o -selection clipboard -t image/png > pasted.png",
    ]);
    assert_eq!(
        decode(&std::fs::read(desk.home().join("pasted.png")).unwrap()),
        picture
    );

    let flipped = image::imageops::flip_vertical(&picture);
    let _owner = copy(&desk, "image/png", &png(&flipped));
    assert_eq!(
        decode(&image_bytes(&agent.ok("clipboard.read", json!({})))),
        flipped
    );
}

#[test]
fn a_concealed_item_is_not_returned() {
    let (desk, agent) = stage();
    agent.ok("clipboard.write", json!({"text": "before"}));
    let manager = App::open(&desk, "secret");
    assert_eq!(
        desk.run(&["xclip", "-o", "-selection", "clipboard"]),
        "hunter2"
    );
    agent.fails("clipboard.read", json!({}), "LOCAL_TARGET_PROTECTED");

    // An owner that does not answer is not mistaken for an empty clipboard.
    manager.process.freeze();
    agent.fails("clipboard.read", json!({}), "LOCAL_ACTION_FAILED");
    manager.process.thaw();
}

#[test]
fn a_password_copied_during_a_read_is_not_returned_even_if_a_write_follows_at_once() {
    let (desk, agent) = stage();
    let manager = Paster::on(&desk);
    manager.copy();
    thread::scope(|scope| {
        let read = scope.spawn(|| agent.call("clipboard.read", json!({})));
        manager.answer_with_formats(&["UTF8_STRING"]);
        scope.spawn(|| agent.ok("clipboard.write", json!({"text": "cover"})));
        // Time for the write to land, if it could.
        thread::sleep(Duration::from_millis(300));
        manager.answer_with_text("hunter2");
        manager.answer_with_formats(&["UTF8_STRING", "x-kde-passwordManagerHint"]);
        assert_eq!(
            read.join().unwrap().unwrap_err().code,
            "LOCAL_TARGET_PROTECTED"
        );
    });
    assert_eq!(manager.paste("UTF8_STRING").unwrap(), b"cover");
}

/// Writes a picture that the display cannot take in one request, and gives its file.
fn write_photo(agent: &Agent) -> Vec<u8> {
    // A palette keeps the call small. In full colour, this noise is over 16 MiB as a PNG.
    let (edge, mut random) = (2_400, StdRng::seed_from_u64(8));
    let palette: [[u8; 3]; 256] = std::array::from_fn(|_| random.random());
    let dots: Vec<u8> = (0..edge * edge).map(|_| random.random()).collect();
    let mut file = Vec::new();
    BmpEncoder::new(&mut file)
        .encode_with_palette(&dots, edge, edge, ExtendedColorType::L8, Some(&palette))
        .unwrap();
    agent.ok(
        "clipboard.write",
        json!({"image": BASE64_STANDARD.encode(&file)}),
    );
    file
}

#[test]
fn a_large_photo_is_pasted_whole_even_if_the_clipboard_changes_meanwhile() {
    let (desk, agent) = stage();
    let file = write_photo(&agent);
    let with_gtk = "import gi; gi.require_version('Gtk', '3.0'); from gi.repository import Gtk, Gdk; \
        print(Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD).wait_for_image().get_height())";
    assert_eq!(desk.run(&[PYTHON, "-c", with_gtk]).trim(), "2400");
    assert_eq!(
        agent.ok("clipboard.read", json!({"maxEdge": 200}))["width"],
        200
    );

    let (slow, quick) = (Paster::on(&desk), Paster::on(&desk));
    assert!(slow.ask("image/png") && Paster::on(&desk).ask("image/png"));
    agent.ok("clipboard.write", json!({"text": "next"}));
    assert_eq!(quick.paste("UTF8_STRING").unwrap(), b"next");
    quick.clear();
    let pasted = slow.take("image/png");
    assert!(pasted.len() > 16 << 20, "{}", pasted.len());
    assert!(decode(&pasted) == decode(&file));
}

#[test]
fn an_app_that_gave_up_on_a_paste_is_sent_no_more_of_it() {
    let (desk, agent) = stage();
    write_photo(&agent);
    let app = Paster::on(&desk);
    assert!(app.ask("image/png"));
    thread::sleep(Duration::from_millis(5_100));
    assert_eq!(app.take_piece("image/png").map(|size| size.len()), Some(4));
    // Answered only after the request for a piece.
    assert!(app.ask("TARGETS"));
    assert_eq!(app.take_piece("image/png"), None);
}

#[test]
fn every_format_on_offer_can_be_pasted() {
    let (desk, agent) = stage();
    let app = Paster::on(&desk);
    let before = app.server_time();
    agent.ok("clipboard.write", json!({"text": "café"}));
    let texts = ["UTF8_STRING", "text/plain;charset=utf-8"];
    let offered = desk.run(&["xclip", "-o", "-selection", "clipboard", "-t", "TARGETS"]);
    let offered: Vec<_> = offered.lines().collect();
    assert_eq!(
        offered,
        [&["TARGETS", "TIMESTAMP", "MULTIPLE"], &texts[..]].concat()
    );

    let cafe = Some("café".as_bytes().to_vec());
    assert_eq!(
        texts.map(|format| app.paste(format)),
        [cafe.clone(), cafe.clone()]
    );
    assert_eq!(app.paste("image/png"), None);
    assert_eq!(
        app.paste_each([texts[0], "image/png", texts[1]]),
        [cafe.clone(), None, cafe]
    );
    let since = u32::from_ne_bytes(app.paste("TIMESTAMP").unwrap().try_into().unwrap());
    assert!((before..=app.server_time()).contains(&since));
}

#[test]
fn the_longest_text_comes_in_one_piece() {
    let (desk, agent) = stage();
    let (app, text) = (Paster::on(&desk), "a".repeat(4 << 20));
    agent.ok("clipboard.write", json!({"text": text}));
    assert!(app.ask("UTF8_STRING"));
    assert!(app.take_piece("UTF8_STRING") == Some(text.into_bytes()));
}

#[test]
fn what_an_agent_wrote_is_not_read_back_once_it_is_gone() {
    let (desk, agent) = stage();
    let app = Paster::on(&desk);
    for text in ["one", "two"] {
        agent.ok("clipboard.write", json!({"text": text}));
        assert_eq!(agent.ok("clipboard.read", json!({}))["text"], text);
        app.clear();
        assert_eq!(agent.ok("clipboard.read", json!({}))["empty"], true);
    }
}

//! Captures, elements and the clipboard.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use deskhand_tests::{Value, eventually, json};
use image::RgbImage;

use super::{COMPUTER, DRIVER, FLOOR, Job, Target::Faster};
use crate::{
    inputs::KIB,
    link::Fields,
    scene::{ON_CANVAS, Scene},
    trial::{Trial, Who},
};

pub fn jobs() -> Vec<Job> {
    vec![
        Job::new("clipboard.write/and-read", write_and_read).against(
            "Clipboard write and read",
            &[DRIVER, COMPUTER],
            Faster(5.0),
        ),
        Job::new("clipboard.write/512k", write_large),
        Job::new("clipboard.read/100", |t| read_copied(t, 100)),
        Job::new("clipboard.read/512k", |t| read_copied(t, 512 * KIB)),
        Job::new("screen.capture/default", capture).against(
            "Capture, each tool's defaults",
            &[DRIVER, COMPUTER, FLOOR],
            Faster(8.0),
        ),
        Job::new("screen.capture/full", capture_full).against(
            "Capture as full-size JPEG",
            &[COMPUTER, FLOOR],
            Faster(2.0),
        ),
        Job::new("screen.capture/unchanged", capture_unchanged),
        Job::new("screen.list", list),
        Job::new("screen.elements", elements).against(
            "Element tree of an editor",
            &[DRIVER],
            Faster(3.0),
        ),
    ]
}

fn write_and_read(t: &mut Trial) -> Result<()> {
    let text = t.stage.inputs.words(100);
    let (write, read, how, field) = match t.who {
        DRIVER => (
            "clipboard_write",
            "clipboard_read",
            json!({"include_text": true}),
            "text",
        ),
        COMPUTER => ("set_clipboard", "copy_to_clipboard", json!({}), "content"),
        _ => ("clipboard.write", "clipboard.read", json!({}), "text"),
    };
    t.call(write, json!({"text": text}))?;
    ensure!(t.call(read, how)?.text(field) == text, "the text differs");
    Ok(())
}

fn pasted(t: &Trial) -> String {
    let xclip = ["xclip", "-o", "-selection", "clipboard"];
    t.stage.desk.try_run(&xclip).stdout
}

fn write_large(t: &mut Trial) -> Result<()> {
    let text = t.stage.inputs.words(512 * KIB);
    t.call("clipboard.write", json!({"text": text}))?;
    ensure!(pasted(t) == text, "another app pastes something else");
    Ok(())
}

/// Reads what another app has copied.
fn read_copied(t: &mut Trial, bytes: usize) -> Result<()> {
    let (desk, text) = (&t.stage.desk, t.stage.inputs.words(bytes));
    let mut xclip = desk.command("xclip");
    xclip.args(["-quiet", "-selection", "clipboard"]);
    let _owner = desk.spawn(xclip.arg(desk.write("copied", &text)));
    eventually("it is copied", || pasted(t) == text);
    let read = t.call("clipboard.read", json!({"maxBytes": bytes}))?;
    ensure!(read.text("text") == text, "the text differs");
    Ok(())
}

fn picture(result: &Value) -> Result<RgbImage> {
    let places = [
        &result["image"],
        &result["image_data"],
        &result["capture"]["image"],
    ];
    let encoded = places.iter().find_map(|place| place.as_str());
    let bytes = BASE64_STANDARD.decode(encoded.unwrap_or_default())?;
    Ok(image::load_from_memory(&bytes)?.into_rgb8())
}

/// Checks that a capture shows the canvas in this colour, and gives the capture's width.
pub fn check_canvas(result: &Value, screen_width: u32, red: bool) -> Result<u32> {
    let picture = picture(result)?;
    let scaled = |at: i16| at as u32 * picture.width() / screen_width;
    let [r, _, b] = picture[(scaled(ON_CANVAS.0), scaled(ON_CANVAS.1))].0;
    let (strong, weak) = if red { (r, b) } else { (b, r) };
    ensure!(strong > 200 && weak < 50, "the picture is out of date");
    Ok(picture.width())
}

/// A capture with the tool's own defaults.
pub fn default_capture(t: &mut Trial) -> Result<Value> {
    let tool = match t.who {
        DRIVER => "get_desktop_state",
        COMPUTER => "screenshot",
        _ => "screen.capture",
    };
    t.call(tool, json!({}))
}

/// Changes the screen, so that no contender can answer with an earlier picture.
fn capture_with(t: &mut Trial, take: fn(&mut Trial) -> Result<Value>) -> Result<Option<u32>> {
    let scene = Scene::of(t.stage)?;
    let red = scene.flip_canvas()?;
    if t.who == FLOOR {
        return t.time(|| scene.display.grab()).map(|()| None);
    }
    check_canvas(&take(t)?, scene.display.width().into(), red).map(Some)
}

fn capture(t: &mut Trial) -> Result<()> {
    capture_with(t, default_capture).map(drop)
}

fn capture_full(t: &mut Trial) -> Result<()> {
    let width = capture_with(t, |t| match t.who {
        COMPUTER => t.call("screenshot", json!({"format": "jpeg", "quality": 80})),
        _ => t.call("screen.capture", json!({"maxEdge": 1920, "format": "jpeg"})),
    })?;
    ensure!(width.is_none_or(|width| width == 1920), "it is scaled");
    if t.who == Who::Deskhand {
        // The other jobs point at pixels of a default capture.
        t.aside("screen.capture", json!({}))?;
    }
    Ok(())
}

fn capture_unchanged(t: &mut Trial) -> Result<()> {
    let scene = Scene::of(t.stage)?;
    // The canvas has no cursor that blinks.
    scene.display.focus(&t.stage.desk, &scene.canvas.window)?;
    for _ in 0..20 {
        let frame = t.aside("screen.capture", json!({}))?["frameId"].take();
        t.sample = Default::default();
        if t.call("screen.capture", json!({"ifChangedSince": frame}))?["changed"] == false {
            return Ok(());
        }
    }
    anyhow::bail!("the screen is never unchanged")
}

fn list(t: &mut Trial) -> Result<()> {
    let scene = Scene::of(t.stage)?;
    let listed = t.call("screen.list", json!({}))?;
    let is_editor = |window: &Value| window["id"] == scene.editor_window;
    ensure!(listed.list("windows").iter().any(is_editor), "{listed}");
    Ok(())
}

fn elements(t: &mut Trial) -> Result<()> {
    let scene = Scene::of(t.stage)?;
    let window: u32 = scene.editor_window.parse()?;
    let tree = match t.who {
        DRIVER => t.call(
            "get_window_state",
            json!({"pid": scene.editor.id(), "window_id": window, "include_screenshot": false}),
        )?,
        _ => t.call("screen.elements", json!({"window": window}))?,
    };
    let (tree, menus) = (
        tree.to_string(),
        ["File", "Edit", "Search", "Document", "Help"],
    );
    ensure!(
        menus.iter().all(|menu| tree.contains(menu)),
        "a menu is missing"
    );
    Ok(())
}

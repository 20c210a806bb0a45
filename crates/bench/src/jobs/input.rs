//! The mouse and keyboard, checked by what the app received.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use deskhand_protocol::Effect;
use deskhand_tests::{Value, json};

use super::{
    COMPUTER, DRIVER, FLOOR, Job, SAFE_FLOOR,
    Target::Faster,
    screen::{check_canvas, default_capture},
};
use crate::{
    link::Fields,
    scene::{App, ON_CANVAS, Scene},
    trial::{Trial, Who},
    x11::Display,
};

pub fn jobs() -> Vec<Job> {
    let all = &[DRIVER, COMPUTER, FLOOR];
    vec![
        Job::new("input.click", |t| click(t, false)).against(
            "Click",
            &[DRIVER, COMPUTER, FLOOR, SAFE_FLOOR],
            Faster(2.0),
        ),
        Job::new("input.type/10", |t| type_text(t, 10)),
        Job::new("input.type/200", |t| type_text(t, 200)).against(
            "Type 200 characters",
            all,
            Faster(1.5),
        ),
        Job::new("input.click/capture", |t| click(t, true)).against(
            "Click, then see its effect",
            &[DRIVER, COMPUTER],
            Faster(4.0),
        ),
        Job::new("input.move", move_pointer),
        Job::new("input.drag", drag),
        Job::new("input.scroll", scroll),
        Job::new("input.key", key),
        Job::new("input.set_value", set_value),
        Job::new("input.batch", batch),
    ]
}

/// A point somewhere on the canvas, in pixels of the screen.
fn somewhere(t: &Trial) -> (i16, i16) {
    let near = |middle: i16| middle - 100 + t.stage.inputs.below(200) as i16;
    (near(ON_CANVAS.0), near(ON_CANVAS.1))
}

/// Gets the canvas ready, and gives `at` as this contender names points.
fn aim(t: &mut Trial, scene: &Scene, at: (i16, i16)) -> Result<Value> {
    scene.display.focus(&t.stage.desk, &scene.canvas.window)?;
    scene.canvas.forget_events();
    if t.who != Who::Deskhand {
        return Ok(json!({"x": at.0, "y": at.1}));
    }
    // Each agent has its own latest capture, and points at pixels of that.
    let stage = t.stage;
    let scale = *stage.once(&format!("scale for {}", t.name), |_| {
        let width = t.aside("screen.capture", json!({}))?["width"].as_f64();
        Ok(width.context("no width")? / f64::from(scene.display.width()))
    })?;
    let scaled = |at: i16| (f64::from(at) * scale).round();
    Ok(json!({"x": scaled(at.0), "y": scaled(at.1)}))
}

/// Allows for a capture having fewer pixels than the screen.
fn is_near(event: &Value, at: (i16, i16)) -> bool {
    let near = |axis, at: i16| {
        event[axis]
            .as_i64()
            .is_some_and(|it| it.abs_diff(at.into()) <= 2)
    };
    near("x", at.0) && near("y", at.1)
}

fn click(t: &mut Trial, then_capture: bool) -> Result<()> {
    let (scene, at) = (Scene::of(t.stage)?, somewhere(t));
    let mut point = aim(t, &scene, at)?;
    let red = !scene.display.is_red(ON_CANVAS)?;
    let mut result = match t.who {
        Who::Deskhand => {
            point["capture"] = then_capture.into();
            t.call("input.click", point)?
        }
        DRIVER => {
            point["scope"] = "desktop".into();
            t.call("click", point)?
        }
        COMPUTER => t.call("left_click", point)?,
        SAFE_FLOOR => {
            let connect = |_: &_| Ok(Arc::new(Display::connect(&t.stage.desk)?));
            let display = Arc::clone(&*t.stage.once("second connection", connect)?);
            let work = move || display.click_safely(at).map(|()| Vec::new());
            t.call_bridge(Effect::Changes, point, work)?
        }
        _ => t.time(|| scene.display.click(at))?.into(),
    };
    if then_capture && t.who != Who::Deskhand {
        result = default_capture(t)?;
    }
    ensure!(is_near(&scene.canvas.next("press")?, at), "it missed");
    scene.wait_for_canvas(red)?;
    if then_capture {
        check_canvas(&result, scene.display.width().into(), red)?;
    }
    Ok(())
}

fn type_text(t: &mut Trial, characters: usize) -> Result<()> {
    let (scene, desk) = (Scene::of(t.stage)?, &t.stage.desk);
    let field = &scene.field;
    scene.display.focus(desk, &field.window)?;
    let arrives = |expected: &str| -> Result<()> {
        while field.next("text")?.text("text") != expected {}
        Ok(())
    };
    field.forget_events();
    desk.run(&["xdotool", "key", "--delay", "0", "x", "ctrl+a", "BackSpace"]);
    arrives("")?;
    if t.who == Who::Deskhand {
        // It takes xdotool for the user, and waits until the user has been still for a moment.
        t.aside("input.key", json!({"keys": "end"}))?;
    }
    let text = t.stage.inputs.words(characters);
    match t.who {
        Who::Deskhand => drop(t.call("input.type", json!({"text": text}))?),
        DRIVER => drop(t.call("type_text", json!({"text": text, "scope": "desktop"}))?),
        COMPUTER => drop(t.call("type_text", json!({"text": text}))?),
        _ => t.time(|| scene.display.type_text(&text))?,
    }
    t.time(|| arrives(&text))
}

fn move_pointer(t: &mut Trial) -> Result<()> {
    let (scene, at) = (Scene::of(t.stage)?, somewhere(t));
    let point = aim(t, &scene, at)?;
    t.call("input.move", point)?;
    while !is_near(&scene.canvas.next("motion")?, at) {}
    Ok(())
}

fn drag(t: &mut Trial) -> Result<()> {
    let (scene, from, to) = (Scene::of(t.stage)?, somewhere(t), somewhere(t));
    let ends = json!({"from": aim(t, &scene, from)?, "to": aim(t, &scene, to)?});
    t.call("input.drag", ends)?;
    ensure!(is_near(&scene.canvas.next("press")?, from));
    ensure!(is_near(&scene.canvas.next("release")?, to));
    Ok(())
}

fn scroll(t: &mut Trial) -> Result<()> {
    let (scene, at) = (Scene::of(t.stage)?, somewhere(t));
    let mut point = aim(t, &scene, at)?;
    point["dy"] = 3.into();
    t.call("input.scroll", point)?;
    for _ in 0..3 {
        ensure!(scene.canvas.next("scroll")?["direction"] == "down");
    }
    Ok(())
}

fn key(t: &mut Trial) -> Result<()> {
    let (scene, letter) = (Scene::of(t.stage)?, t.stage.inputs.letters(1));
    aim(t, &scene, ON_CANVAS)?;
    t.call("input.key", json!({"keys": format!("ctrl+{letter}")}))?;
    while scene.canvas.next("key")?["key"] != letter {}
    Ok(())
}

/// The element of the form with this name that is not just its label.
pub fn element<'a>(listing: &'a Value, name: &str) -> Result<&'a Value> {
    let is_it = |it: &&Value| it.text("name").trim_end_matches(':') == name && it["role"] != "text";
    let found = listing.list("elements").iter().find(is_it);
    found.with_context(|| format!("the form has no {name}"))
}

/// Waits for the form's elements.
pub fn form_query(form: &App) -> Value {
    json!({"window": form.window, "waitMs": 20_000})
}

fn set_value(t: &mut Trial) -> Result<()> {
    let (scene, value) = (Scene::of(t.stage)?, t.stage.inputs.words(20));
    let listing = t.aside("screen.elements", form_query(&scene.form))?;
    let set = json!({"element": element(&listing, "Name")?["id"], "value": value});
    ensure!(t.call("input.set_value", set)?["value"] == value);
    Ok(())
}

/// What to put in each of the form's ten fields.
pub fn form_values(t: &Trial) -> Value {
    let inputs = &t.stage.inputs;
    let country = ["France", "Japan", "Taiwan"][inputs.below(3)];
    json!({
        "Name": inputs.words(12), "Email": inputs.letters(8) + "@example.com", "City": inputs.words(9),
        "Password": inputs.letters(12), "Age": 18 + inputs.below(70), "Volume": inputs.below(10),
        "Country": country, "Notes": inputs.words(60), "Subscribe": true, "Premium": true,
    })
}

/// The steps that fill in the form and submit it.
pub fn form_steps(listing: &Value, values: &Value) -> Result<Vec<Value>> {
    let mut steps = Vec::new();
    for (name, value) in values.as_object().into_iter().flatten() {
        let id = &element(listing, name)?["id"];
        steps.push(json!({"action": "set_value", "element": id, "value": value}));
    }
    steps.push(json!({"action": "click", "element": element(listing, "Submit")?["id"]}));
    Ok(steps)
}

fn batch(t: &mut Trial) -> Result<()> {
    let (scene, values) = (Scene::of(t.stage)?, form_values(t));
    scene.display.focus(&t.stage.desk, &scene.form.window)?;
    let listing = t.aside("screen.elements", form_query(&scene.form))?;
    t.call(
        "input.batch",
        json!({"steps": form_steps(&listing, &values)?}),
    )?;
    ensure!(scene.form.next("submit")?["values"] == values);
    Ok(())
}

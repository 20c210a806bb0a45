//! What `deskhand mcp` says, message by message.

use deskhand_protocol::{Effect, catalog};
use deskhand_tests::{CAPABILITIES, Machine, Mcp, eventually, json, tool_name};

use crate::support::{Bridge, ROUTES, Route, Tree, failed, succeeded, text_of};

#[test]
fn every_earlier_protocol_revision_is_served() {
    let Bridge { desk, agent, .. } = &Bridge::new(Route::Embedded, &["fs_read"]);
    desk.write("work/a.txt", "alpha");
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Mcp::spawn(desk, desk.cli_as(agent).arg("mcp"));
        let hello = client.initialize(revision);
        assert_eq!(hello["protocolVersion"], revision);
        assert_eq!(hello["capabilities"]["tools"]["listChanged"], true);
        let read = succeeded(client.call("fs.read_file", json!({"path": "a.txt"})));
        assert!(text_of(&read).contains("alpha"));
    }
}

#[test]
fn the_whole_tool_list_is_small_and_annotated() {
    let machine = Machine::new().with_display();
    let Bridge { desk, agent, .. } = &Bridge::on(machine, Route::Embedded, &CAPABILITIES);
    let list = desk.mcp(agent).request("tools/list", json!({}));
    let tools = list["tools"].as_array().unwrap();
    assert_eq!(tools.len(), catalog::all().len() + 3);
    assert!(tools.len() <= 48, "{} tools", tools.len());
    let size = list.to_string().len();
    assert!(size <= 40 * 1024, "{size} bytes");
    for spec in catalog::all() {
        let name = tool_name(spec.name);
        let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!(tool["inputSchema"]["type"], "object", "{name}");
        assert!(!tool["description"].as_str().unwrap().is_empty(), "{name}");
        let read_only = tool["annotations"]["readOnlyHint"] == true;
        assert_eq!(read_only, spec.effect == Effect::Reads, "{name}");
    }
}

#[test]
fn a_client_is_told_of_a_new_grant_and_can_use_it_without_listing_again() {
    for route in ROUTES {
        let Bridge { desk, agent, .. } = &Bridge::new(route, &[]);
        desk.write("work/a.txt", "alpha");
        let mut client = desk.mcp(agent);
        let mut tools = client.tool_names();
        tools.sort();
        assert_eq!(tools, ["bridge_call", "bridge_outcome", "bridge_status"]);
        let read = json!({"action": "arinova.local.fs.read_file", "arguments": {"path": "a.txt"}});
        let refused = client.call("bridge.call", read.clone());
        failed(&refused, "LOCAL_CAPABILITY_NOT_GRANTED");

        desk.allow(agent, &["fs_read"]);
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
        let result = succeeded(client.call("bridge.call", read));
        assert!(text_of(&result).contains("alpha"));
        assert!(client.tool_names().contains(&tool_name("fs.read_file")));
    }
}

#[test]
fn the_stdio_server_starts_before_the_desktop_and_connects_when_it_can() {
    let Bridge { desk, agent, .. } = &mut Bridge::new(Route::Embedded, &["fs_read"]);
    desk.process.stop();
    let mut client = desk.mcp(agent);
    assert_eq!(client.tool_names().len(), 3);
    let stat = json!({"path": "."});
    let refused = client.call("fs.stat", stat.clone());
    failed(&refused, "LOCAL_DESKTOP_NOT_CONNECTED");

    desk.restart();
    eventually("the tools appear", || {
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
        client.tool_names().contains(&tool_name("fs.stat"))
    });
    succeeded(client.call("fs.stat", stat));
}

#[test]
fn the_stdio_server_says_that_its_token_is_unknown() {
    for route in ROUTES {
        let Bridge { desk, agent, .. } = &mut Bridge::new(route, &["fs_read"]);
        let mut admitted = desk.mcp(agent);
        succeeded(admitted.call("bridge.status", json!({})));
        agent.token += "\n{}";
        let refused = desk.mcp(agent).call("bridge.status", json!({}));
        failed(&refused, "UNAUTHORIZED");

        desk.cli(&["agent", "remove", &agent.id]);
        eventually("the session has ended", || {
            text_of(&admitted.call("bridge.status", json!({}))).starts_with("UNAUTHORIZED")
        });
    }
}

#[test]
fn a_running_call_on_stdio_ends_with_whichever_process_goes() {
    let Bridge { desk, agent, .. } = &mut Bridge::new(Route::Embedded, &["shell"]);
    let mut client = desk.mcp(agent);
    let begin = |client: &mut Mcp| {
        let tree = Tree::new();
        let run = json!({"name": tool_name("shell.run"), "arguments": {"argv": tree.argv()}});
        let id = client.begin("tools/call", run);
        tree.wait_until_grown();
        (tree, id)
    };
    for (crashes, code) in [
        (false, "DESKTOP_TOOL_CANCELLED"),
        (true, "DESKTOP_TOOL_INTERRUPTED"),
    ] {
        let (tree, id) = begin(&mut client);
        match crashes {
            true => desk.process.kill(),
            false => desk.process.stop(),
        }
        failed(
            &client.receive(|message| message["id"] == id)["result"],
            code,
        );
        tree.assert_gone_within_two_seconds();
        desk.restart();
    }
    let (tree, _) = begin(&mut client);
    client.process.kill();
    tree.assert_gone_within_two_seconds();
}

#[test]
fn a_tools_reason_is_shown_with_its_approval() {
    for route in ROUTES {
        let Bridge { desk, agent, .. } = &Bridge::new(route, &["fs_write"]);
        desk.cli(&["grant", &agent.id, "fs_write", "--ask"]);
        let mut client = desk.mcp(agent);
        let folder = json!({"path": "made", "reason": 1});
        failed(&client.call("fs.make_dir", folder), "INVALID_ARGUMENTS");
        let beside =
            json!({"action": "fs.make_dir", "arguments": {"path": "b"}, "reason": "To tidy"});
        for (tool, arguments) in [
            ("fs.make_dir", json!({"path": "a", "reason": "To tidy"})),
            ("bridge.call", beside),
        ] {
            std::thread::scope(|scope| {
                let call = scope.spawn(|| client.call(tool, arguments));
                let approval = desk.next_approval();
                desk.cli(&["approve", approval["id"].as_str().unwrap()]);
                assert_eq!(approval["reason"], "To tidy");
                succeeded(call.join().unwrap());
            });
        }
    }
}

std = "lua54"
max_line_length = 100
exclude_files = { "build*/", ".tools/" }

-- An agent's script defines these for the host to call.
stds.agent = {
  globals = {
    "choose", "on_vote", "on_result", "on_start", "on_stop", "on_event", "on_task",
    "on_preprocess", "on_data", "propose", "evaluate", "on_prompt",
  },
}
files["examples"] = { std = "+agent" }
files["scripts"] = { std = "+agent" }
files["bench"] = { std = "+agent" }
files["examples/*_spec.lua"] = { std = "+busted" }
files["spec"] = { std = "+busted" }
files[".luacheckrc"] = { std = "+luacheckrc" }

-- These files only describe functions, so nothing uses their arguments or classes.
files["scripts/annotations"] = { unused_args = false, ignore = { "241" } }

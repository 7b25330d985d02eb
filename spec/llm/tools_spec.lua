local support = require "spec.support"
local json = support.json

describe("caucus.tools", function()
  local folder

  before_each(function()
    folder = support.folder {
      ["agent/docs/a.md"] = "alpha\nBeta\nalpha again\n",
      ["agent/docs/deep/b.txt"] = "alpha \255 deep\n",
      ["agent/docs/big.txt"] = ("row\n"):rep(5000),
      ["agent/docs-private/c.md"] = "alpha SECRET\n",
      ["elsewhere/d.md"] = "alpha SECRET\n",
    }
    folder:link("agent/docs/out.md", "../docs-private/c.md")
    folder:link("agent/docs/out", "../../elsewhere")
    folder:link("agent/docs/in.md", "a.md")
    support.output_of { "mkfifo", folder:path "agent/docs/pipe" }
  end)

  -- Returns each call's result or message.
  local function run(tool, options, calls, more)
    local agent = support.start_agent(
      ([[
      local json = require "caucus.json"
      local tool = require("caucus.tools").%s { %s }
      function on_start()
        for _, arguments in ipairs(json.decode %q) do
          local result, message = tool.run(arguments)
          print(json.encode { result or message })
        end
      end]]):format(tool, options, json.encode(calls)),
      support.merge({ folder = folder, script = "agent/main.lua" }, more)
    )
    local results = {}
    for i, line in ipairs(agent:wait_for_lines(#calls)) do
      results[i] = json.decode(line)[1]
    end
    agent:stop()
    return results
  end

  local function escapes()
    return {
      { path = "../docs-private/c.md" },
      { path = "out.md" },
      { path = "out/d.md" },
      { path = "pipe" },
      { path = folder:path "elsewhere/d.md" },
      { path = "absent" },
      { path = "a.md\0" },
      { path = 7 },
    }
  end

  it(
    "reads files under its roots, as valid text, up to a limit",
    function()
      assert.are.same(
        {
          "alpha\nBeta\nalpha again\n",
          "alpha\nBeta\nalpha again\n",
          "alpha \u{FFFD} deep\n",
          ("row\n"):rep(6) .. "\n\n[truncated: 20000 bytes total, returned first 24]",
        },
        run(
          "read_file",
          "roots = { 'agent/docs', 'agent/docs/deep' }, max_bytes = 24",
          {
            { path = "deep/../a.md" },
            { path = "in.md" },
            { path = "b.txt" },
            { path = "big.txt" },
          }
        )
      )
    end
  )

  for _, args in ipairs { {}, { "--trusted" } } do
    it("lets no path out of its roots " .. table.concat(args), function()
      for _, result in
        ipairs(run("read_file", "roots = { 'agent/docs' }", escapes(), { args = args }))
      do
        assert.matches("^READ_FILE_OUT_OF_SANDBOX", result)
      end
      local searches = escapes()
      for _, search in ipairs(searches) do
        search.pattern = "alpha"
      end
      for _, result in
        ipairs(run("grep_search", "roots = { 'agent/docs' }", searches, { args = args }))
      do
        assert.matches("^GREP_OUT_OF_SANDBOX", result)
      end
    end)
  end

  it("refuses a root that the sandbox does not allow, naming the flag", function()
    local agent = support.start_agent(
      [[require("caucus.tools").read_file { roots = { "elsewhere" } }]],
      { folder = folder, script = "agent/main.lua" }
    )
    assert.are.equal(1, agent:wait())
    assert.matches("--allow-read", agent.stderr, 1, true)
    assert.are.same(
      { "alpha SECRET\n" },
      run(
        "read_file",
        "roots = { 'elsewhere' }",
        { { path = "d.md" } },
        { args = { "--allow-read", "elsewhere" } }
      )
    )
  end)

  it("searches, pages and filters, past links and pipes", function()
    local all, second, caseless, none, bad, flag =
      table.unpack(run("grep_search", "roots = { 'agent/docs' }", {
        { pattern = "al(ph)+a" },
        { pattern = "alpha", include = "*.md", offset = 1, limit = 1 },
        { pattern = "^beta$", case_insensitive = true, path = "a.md" },
        { pattern = "SECRET" },
        { pattern = "(" },
        { pattern = "--version|$(echo alpha)|`echo alpha`" },
      }))
    assert.are.equal(3, all.total_matches)
    assert.are.equal(folder:path "agent/docs/a.md" .. ":3:alpha again", second.matches)
    assert.are.same(
      { false, json.null, false },
      { second.has_more, second.next_offset, second.truncated }
    )
    assert.matches("a.md:2:Beta$", caseless.matches)
    assert.are.equal("", none.matches)
    assert.matches("^GREP_PROCESS_ERROR", bad)
    assert.are.equal(0, flag.total_matches)
  end)

  it("finds a line once, though one root is within another", function()
    local roots = "roots = { 'agent/docs', 'agent/docs/deep' }"
    assert.are.equal(1, run("grep_search", roots, { { pattern = "deep" } })[1].total_matches)
  end)

  it("caps a search by results and by bytes", function()
    local many = run("grep_search", "roots = { 'agent/docs' }", { { pattern = "row" } })[1]
    assert.are.same(
      { 200, 10, 10, true },
      { many.total_matches, many.match_lines, many.next_offset, many.truncated }
    )
    local few =
      run("grep_search", "roots = { 'agent/docs' }, max_bytes = 500", { { pattern = "row" } })[1]
    assert.is_true(few.truncated and few.total_matches > 0 and few.total_matches < 20)
  end)

  it("cuts a huge line, and finds what follows it", function()
    folder:write("agent/docs/min.js", ("x"):rep(3 << 20) .. "needle\nneedle too\n")
    local page = run("grep_search", "roots = { 'agent/docs' }", { { pattern = "needle" } })[1]
    local path = folder:path "agent/docs/min.js"
    assert.are.equal(
      ("%s:1:%s [line cut]\n%s:2:needle too"):format(path, ("x"):rep(1998), path), page.matches)
    assert.is_false(page.truncated)
  end)

  it("gives up on a line that would fill the memory", function()
    support.output_of { "truncate", "-s", "2G", folder:path "agent/docs/disk.img" }
    assert.matches("^GREP_PROCESS_ERROR.*memory exhausted",
      run("grep_search", "roots = { 'agent/docs' }, timeout = 99", { { pattern = "needle" } })[1])
  end)

  it("counts what it reads and finds against the memory limit", function()
    folder:write("agent/docs/huge.txt", (("x"):rep(999) .. "\n"):rep(20000))
    for tool, arguments in pairs { read_file = {}, grep_search = { pattern = "x" } } do
      local results = run(tool, "roots = { 'agent/docs' }, max_bytes = 32 << 20", {
        support.merge(arguments, { path = "huge.txt" }),
        support.merge(arguments, { path = "a.md" }),
      }, { args = { "--memory-limit=16" } })
      assert.matches("^%u[%u_]+IO_ERROR.*%-%-memory%-limit", results[1])
      assert.is_nil(json.encode(results[2]):find "ERROR")
    end
  end)

  it("gives turns to a flood of reads and searches, and lets them be cancelled", function()
    local agent = support.start_agent([[
      local caucus, tools = require "caucus", require "caucus.tools"
      local options = { roots = { "agent/docs" } }
      function on_start()
        for _, tool in ipairs { tools.read_file(options), tools.grep_search(options) } do
          local futures, good = {}, 0
          for i = 1, 200 do
            futures[i] = caucus.spawn(tool.run, { path = "a.md", pattern = "Beta" })
          end
          caucus.sleep(0)
          for i = 1, 200, 2 do futures[i]:cancel() end
          for i = 2, 200, 2 do good = good + (futures[i]:wait() and 1 or 0) end
          print(good)
        end
      end]], { folder = folder, script = "agent/main.lua" })
    assert.are.same({ "100", "100" }, agent:wait_for_lines(2))
  end)

  it("runs 32 searches at once", function()
    folder:write("agent/docs/slow.txt", ("a"):rep(3000) .. "\n")
    local agent = support.start_agent([[
      local caucus = require "caucus"
      local tool = require("caucus.tools").grep_search { roots = { "agent/docs" } }
      function on_start()
        local futures = {}
        for i = 1, 40 do
          futures[i] = caucus.spawn(tool.run, { pattern = "^(a*)(a*)(a*)\\3\\2\\1[^a]*b?\\1a$" })
        end
        local command = { "sh", "-c", "cat /proc/$PPID/task/*/children | wc -w" }
        local count = caucus.spawn(caucus.run, command):wait()
        for _, future in ipairs(futures) do future:cancel() end
        print(count.stdout - 1) -- less the shell
      end]], { folder = folder, script = "agent/main.lua", args = { "--allow-run=sh" } })
    assert.are.same({ "32" }, agent:wait_for_lines(1))
  end)

  it("stops a search at its timeout", function()
    folder:write("agent/docs/slow.txt", ("a"):rep(3000) .. "\n")
    assert.matches(
      "^GREP_TIMEOUT",
      run(
        "grep_search",
        "roots = { 'agent/docs' }, timeout = 0.2",
        { { pattern = "^(a*)(a*)(a*)(a*)\\4\\3\\2\\1[^a]*b?\\1a$" } }
      )[1]
    )
  end)

  it("leaves the host's own files out of a search", function()
    local creds = folder:write("agent/docs/nats.creds", "alpha SECRET\n")
    assert.are.equal(
      "",
      run(
        "grep_search",
        "roots = { 'agent/docs' }",
        { { pattern = "SECRET" } },
        { env = { NATS_CREDS = creds } }
      )[1].matches
    )
  end)
end)

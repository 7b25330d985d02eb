local common = require "spec.service.common"
local support = require "spec.support"
local tcp = require "spec.support.tcp"

local assert_refused = common.assert_refused

local function assert_wont_start(words, arguments, files)
  local run = support.run({ "serve", table.unpack(arguments) }, { files = files })
  assert.are.equal(2, run.status)
  run:wait_for_log(words)
  return run
end

describe("the service's listener", function()
  it("serves every route on every address", function()
    local port = support.free_port()
    local service = common.serve { args = { "--listen", "localhost:" .. port } }
    local url = ("http://127.0.0.1:%d/get-status/%s"):format(port, service:create())
    assert.are.same({ status = "started" }, support.http.get(url).json)
  end)

  it("serves a client whose base URL ends in a slash", function()
    local service = common.serve()
    assert.are.same({ status = "started" }, service:get("//get-status/" .. service:create()).json)
  end)

  it("says why it cannot start", function()
    assert_wont_start("--tokens FILE", { "--listen", "0.0.0.0:0" })
    assert_wont_start("not an IP address and port", { "--listen", "127.0.0.1:99999" })
    assert_wont_start("is not a folder", { "--rules", "missing" })
    assert_wont_start("--hook x", { "--hook", "x=ftp://127.0.0.1" })
    assert_wont_start("go together", { "--tls-key", "key" })
    assert_wont_start("not a PEM certificate",
      { "--listen", "0", "--tls-cert", "junk", "--tls-key", "junk" }, { junk = "junk" })
    local second = support.run { "serve", "--listen", common.serve().port }
    assert.are.equal(1, second.status)
    second:wait_for_log("cannot listen on 127.0.0.1", "in use")
  end)

  it("refuses other sites' pages", function()
    local service = common.serve { args = { "--allow-host", "votes.example" } }
    local function submit(headers) return service:with(headers):submit(common.task()) end
    assert_refused(403, "Host", submit { Host = "other.example:" .. service.port })
    assert_refused(403, "Host", submit { Host = "127.0.0.1.other.example" })
    assert_refused(403, "Origin", submit { Origin = "http://other.example" })
    assert_refused(403, "Origin", submit { Origin = "http://127.0.0.1:1" })
    assert_refused(403, "Origin", submit { Origin = "null" })
    assert.are.same({}, service:query("social_task_core_data", {}))
    for _, headers in ipairs {
      { Origin = service.url }, { Host = "LOCALHOST" }, { Host = "[::1]:80" },
      { Host = "votes.example", Origin = "https://votes.example" },
    } do
      assert.are.equal(201, submit(headers).status)
    end
  end)

  it("speaks TLS", function()
    local certificate = support.certificate()
    local service =
      common.serve { args = { "--tls-cert", certificate.file, "--tls-key", certificate.key } }
    assert.truthy(service.url:find "^https://")
    local agent = support.start_agent([[
      local voting = require "voting"
      function on_start()
        local id = assert(voting.elect { peers = { "agent-a", "silent" }, quorum = 1 })
        assert(voting.submit_vote(id, "silent"))
        print(voting.wait_for_result(id).winners[1])
      end
    ]], { env = { VOTING_URL = service.url, CAUCUS_CA_FILE = certificate.file } })
    agent:wait_for_output "silent"
  end)

  it("limits bodies, whether or not their length is declared", function()
    local service = common.serve { args = { "--max-body", "1" } }
    local declared = service:with { ["Content-Length"] = 1024 * 1024 + 1 }
    assert_refused(413, "larger than 1048576 bytes", declared:submit {})

    local answer
    service:booth(function(response) answer = response end):write(
      "POST /submit-vote HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
      .. "100001\r\n" .. (" "):rep(0x100001) .. "\r\n0\r\n\r\n")
    assert.are.equal(413, support.eventually(function() return answer end, "an answer").status)
  end)

  it("turns away connections past its limit, and closes idle ones", function()
    local function is_closed(connection)
      connection:read(function() end)
      return support.eventually(function() return connection.closed end, "a close")
    end
    local crowded, answered = common.serve { args = { "--max-connections", "1" } }, false
    local first = crowded:booth(function() answered = true end)
    assert.is_true(is_closed(tcp.connect(crowded.port)))
    first.vote("task_0", "a")
    support.eventually(function() return answered end, "an answer")
    assert.is_true(is_closed(tcp.connect(common.serve { args = { "--idle-timeout", "1" } }.port)))
  end)
end)

describe("--tokens", function()
  local TOKENS = "\u{FEFF}# who may vote\r\ncreator secret-0\r\n\r\n  a\tsecret-a \r\n"
    .. "c secret-c\rno body secret-x"
  local service

  local function as(name) return service:with { Authorization = "bearer secret-" .. name } end

  before_each(function()
    service = common.serve { files = { tokens = TOKENS }, args = { "--tokens", "tokens" } }
  end)

  it("lets a subject create and vote only as itself", function()
    assert_refused(401, "VOTING_TOKEN", service:submit(common.task()))
    assert_refused(401, "VOTING_TOKEN", as("wrong"):get "/get-status/x")
    assert_refused(403, "created_by_subject_id", as("a"):submit(common.task()))
    local id = as("0"):create(common.public(2))
    assert_refused(403, "submitter_subject_id", as("c"):vote(id, "a"))
    as("a"):cast(id, { "a", "b" })
    as("x"):cast(id, { "no body", "b" })
    assert.are.same({ "b" }, as("x"):report(id).winners)
    assert.falsy(service.process.stderr:find "secret")
  end)

  it("follows the file as it is saved, unless it is broken", function()
    local function status(name) return as(name):post("/generic-query/votes", {}).status end
    service.folder:write("tokens", "a secret-new\nc secret-c")
    service.process:wait_for_log "subjects with a token: 2"
    assert.are.same({ 401, 200, 200 }, { status "a", status "new", status "c" })
    service.folder:write("tokens", "c secret-c\nsecret-d")
    service.process:wait_for_log "the old tokens stay: tokens:2"
    assert.are.equal(200, status "new")
    service.folder:write("tokens", "# nobody")
    service.process:wait_for_log "subjects with a token: 0"
    assert.are.equal(401, status "c")
  end)

  it("shows a private task only to its creator, voters and options", function()
    local id = as("0"):create(common.task { org_ids = { "a", "b" } })
    as("a"):cast(id, { "a", "b" })
    for name, count in pairs { ["0"] = 1, a = 1, c = 1, x = 0 } do
      for _, route in ipairs { "get-status", "get-report", "get-full-task-bundle" } do
        assert.are.equal(count == 1 and 200 or 403, as(name):get("/" .. route .. "/" .. id).status)
      end
      for _, collection in ipairs {
        "social_task_core_data", "social_choice_subject_spec", "votes",
      } do
        local either = { ["$or"] = { { social_task_id = id }, { social_task_id = "other" } } }
        assert.are.equal(count, #as(name):query(collection, either))
      end
    end
  end)

  it("keeps nothing of a body that comes with no token", function()
    local MIB, answer = 1024 * 1024, nil
    local roomy = service:restart { args = { "--tokens", "tokens", "--max-body", "64" } }
    local function peak()
      local status <close> = assert(io.open(("/proc/%d/status"):format(roomy.process.pid)))
      return tonumber(status:read("a"):match "VmHWM:%s*(%d+)") * 1024
    end
    local before = peak()
    roomy:booth(function(response) answer = response end):write(
      ("POST /submit-vote HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n")
        :format(48 * MIB) .. (" "):rep(48 * MIB))
    assert.are.equal(401, support.eventually(function() return answer end, "an answer").status)
    assert.is_true(peak() - before < 24 * MIB)
  end)

  it("hides the tokens and the TLS key from a hook that may read their folders", function()
    local certificate = support.certificate()
    local secure = common.serve_rules({ peek = ([[
      for _, path in ipairs { "tokens", %q } do
        assert(select(2, io.open(path)):find "state or secrets")
      end
      assert(io.open %q)
      function award() return {} end
    ]]):format(certificate.key, certificate.file) }, { args = {
      "--tokens", service.folder:path "tokens", "--allow-read", "/",
      "--tls-cert", certificate.file, "--tls-key", certificate.key,
    }, folder = service.folder, env = { STATE_DIRECTORY = support.folder():path "state" } })
    local task = common.task { post_award = common.hook "peek" }
    local created = support.run({ "task", "create", "task.json" }, {
      files = { ["task.json"] = support.json.encode(task) },
      env = {
        VOTING_URL = secure.url, VOTING_TOKEN = "secret-0", CAUCUS_CA_FILE = certificate.file,
      },
    })
    assert.are.equal(0, created.status, created.stderr)
  end)

  it("names the line that is wrong, without quoting it", function()
    for words, text in pairs {
      ["tokens:2: expected"] = "a secret-a\nsecret-b\n",
      ["tokens:3: another subject"] = "a secret-a\n\nb secret-a\n",
      ["tokens:2: this subject"] = "a secret-a\na secret-b\n",
      ["tokens:1: a comment"] = "a secret-a # first\n",
      ["has no tokens"] = "",
    } do
      local run = assert_wont_start(words, { "--tokens", "tokens" }, { tokens = text })
      assert.falsy(run.stderr:find "secret")
    end
  end)
end)

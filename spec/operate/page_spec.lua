-- The status page, in a real browser. Starting one is slow, so one test goes a long way.
local support = require "spec.support"
local new_browser = require "spec.support.browser"
local status = require "spec.support.status"

local MARKUP = "<img src=x onerror=document.body.remove()>"

describe("the status page", function()
  it("leads to the one agent in a crowd that has not voted, and follows its fix", function()
    local service = support.upstream { redis = support.redis() }
    local server, process = status.fleet(service, ([[
      function choose()
        assert(require("caucus").id ~= "agent-77", "%s")
        return "agent-1"
      end]]):format(MARKUP), 100)
    local task = service:open_election { peers = { "agent-1", "agent-2", "agent-77", MARKUP },
      invite = false }
    task.subject_spec.topic_title = MARKUP .. ("w"):rep(300)
    task:invite()
    server:wait_for_metric('caucus_votes_total{outcome="qualified"}', 2)
    local page = new_browser()
    page:emulate(1200, 900, "light")
    page:open(server.url)

    page:wait_for_text("#health", "Ready")
    assert.matches("Redis", page:text "#connections")
    assert.matches("1 to 25 of 100", page:text "#range")
    page:click "#next"
    page:wait_for_text("#range", "26 to 50")
    page:wait_for_text(".card.stuck", "agent-77: choose failed")
    page:click "#tiles button"
    page:wait_for_text("#agents .reason", MARKUP)
    assert.are.equal("agent-77", page:text "#agents b")
    assert.matches(MARKUP, page:text ".card h3", 1, true)

    process.folder:save("agent.lua", [[function choose() return "agent-2" end]])
    task:wait_for_vote "agent-77"
    task:cast(MARKUP, { selected_option = MARKUP })
    page:wait_for_text(".bar.won", "agent-1")
    assert.matches(MARKUP, page:text ".bar", 1, true)
    assert.are.same({ "100%", "50%", "50%" },
      page:evaluate "[...document.querySelectorAll('.fill')].slice(0, 3).map((e) => e.style.width)")
    page:click "#stuck"
    page:type("#search", "t-77")
    support.eventually(function() return page:text "#agents b" == "agent-77" end, "the search")
    assert.matches("version 2.*Voted in", page:text "#agents")
    assert.are.equal(0, page:evaluate "document.images.length")

    local background = "getComputedStyle(document.body).backgroundColor"
    assert.matches("^rgb%(2%d%d,", page:evaluate(background))
    page:emulate(360, 700, "dark")
    assert.matches("^rgb%(%d%d,", page:evaluate(background))
    assert.is_true(page:evaluate "document.documentElement.scrollWidth <= innerWidth")
    assert.are.same({}, page:complaints())

    process:stop()
    page:type("#search", "x")
    page:wait_for_text("#notice", "does not answer")

    -- Another host, which wants its token.
    server = status.of(support.start_agent("function on_start() end",
      { args = status.ARGS, env = { CAUCUS_STATUS_TOKEN = "sesame" } }))
    page:open(server.url)
    page:wait_for_text("#health", "Locked")
    page:type("#token", "barley")
    page:click "#login button"
    page:wait_for_text("#notice", "not the token")
    page:type("#token", "sesame")
    page:click "#login button"
    page:wait_for_text("#agents", "agent-a")
    assert.are.equal("", page:text "#login")
  end)
end)

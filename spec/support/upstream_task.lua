-- One task of the stand-in. Fields: id; its stored documents social_task, subject_spec and
-- evaluation_spec; stored_votes; attempts, every vote that was posted; report, once complete.
local forms = require "spec.support.upstream_forms"
local json = require "spec.support.json"
local loop = require "spec.support.loop"
local merge = require("spec.support.caucus").merge

local Task = {}
Task.__index = Task

function Task.new(service, id, payload)
  local self = setmetatable(forms.task(payload, id), Task)
  self.service, self.id, self.stored_votes, self.attempts = service, id, json.array(), {}
  return self
end

-- The event as Redis carries it; on NATS the custom data has another name.
function Task:invitation(bus)
  local key = bus and bus.name == "NATS" and "dsl_output" or "custom_data"
  return {
    event_type = "voting_invite",
    sender_subject_id = self.social_task.created_by_subject_id,
    event_data = { [key] = self.custom, voting_info = self.subject_spec },
  }
end

-- Invites each option, by default on Redis if there is one.
function Task:invite(bus)
  bus = bus or self.service.redis or self.service.nats
  local message = json.encode(self:invitation(bus))
  for option in pairs(self.subject_spec.voting_options_map) do
    bus:publish(option, message)
  end
end

function Task:start()
  self.social_task.status = "started"
end

local function qualified_votes(self)
  local votes = json.array()
  for _, vote in ipairs(self.stored_votes) do
    if vote.qualified then table.insert(votes, vote) end
  end
  return votes
end

local function choice_of(vote_data)
  return vote_data.selected_option or vote_data.ranking and vote_data.ranking[1]
end

-- The most votes win; of a tie, the first to have got that many.
local function plurality(votes)
  local counts, winner = {}, nil
  for _, vote in ipairs(votes) do
    local choice = choice_of(vote.vote_data)
    counts[choice] = (counts[choice] or 0) + 1
    if not winner or counts[choice] > counts[winner] then winner = choice end
  end
  return { winner }
end

function Task:result_message(winners)
  return {
    event_type = "voting_result",
    task_id = self.id,
    event_data = { social_task_id = self.id, winners = winners, post_award_payload = {} },
  }
end

-- Ends the task now, with these winners or else by a count, and tells the winners on NATS.
function Task:complete(winners)
  local votes = qualified_votes(self)
  winners = json.array(winners or plurality(votes))
  self.report = {
    task = merge(self.social_task, { status = "started" }),
    subject_spec = self.subject_spec, evaluation_spec = self.evaluation_spec, votes = votes,
    winners = winners, post_award_payload = { coordinator = winners[1] }, dsl_outputs = {},
    evaluated_at = forms.time(),
  }
  self.social_task.status, self.social_task.report_json = "complete", self.report
  for _, winner in ipairs(self.service.nats and winners or {}) do
    self.service.nats:publish(winner, self:result_message(winners))
  end
end

-- Stores a vote, as if it had come from `subject`, and counts once every voter has one.
function Task:cast(subject, vote_data, vote_id)
  local vote = {
    vote_id = vote_id or "cast-by-the-spec", social_task_id = self.id, vote_data = vote_data,
    submitter_subject_id = subject, submission_time = forms.time(),
    qualified = self.subject_spec.voting_options_map[choice_of(vote_data)] ~= nil,
  }
  table.insert(self.stored_votes, vote)
  local task = self.social_task
  local needed = task.social_task_access_type == "private" and #task.org_ids or task.duration or 5
  if #qualified_votes(self) >= needed then self:complete() end
  return vote
end

-- Why upstream would refuse a vote from `subject` now, if it would.
function Task:refusal(subject)
  local task = self.social_task
  if self:votes()[subject] then return "Vote rejected: Vote already submitted for this task." end
  if task.status ~= "started" then return "Vote rejected: Voting task is not active yet." end
  local is_voter = forms.matches(task, { org_ids = subject })
  if task.social_task_access_type == "private" and not is_voter then
    return "Vote rejected: You are not authorized to vote in this private task."
  end
end

-- The vote_data on file, by voter.
function Task:votes()
  local votes = {}
  for _, vote in ipairs(self.stored_votes) do
    votes[vote.submitter_subject_id] = vote.vote_data
  end
  return votes
end

function Task:wait_for_vote(subject)
  return loop.eventually(function() return self:votes()[subject] end, subject .. "'s vote")
end

function Task:wait_for_attempts(count)
  loop.eventually(function() return #self.attempts >= count end, count .. " attempts to vote")
end

-- Returns the report.
function Task:wait()
  return loop.eventually(function() return self.report end, self.id .. " to complete")
end

return Task

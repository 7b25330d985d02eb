---@meta
-- What the voting service's hooks get and return.

---@class rules.Election
---@field task table The stored task. Its `social_task_properties` hold `seats` and the like.
---@field subject_spec table The stored subject spec, with `voting_options_map`.
---@field evaluation_spec table
---@field parameters table The hook's own `parameters` in the task, or `{}`.

---@class rules.Vote
---@field vote_id string
---@field social_task_id string
---@field submitter_subject_id string
---@field vote_data table
---@field submission_time string
---@field qualified boolean

---@class rules.Verdict
---@field qualified boolean
---@field reason? string Told to a voter whose ballot does not qualify.

---@class rules.Count
---@field winners string[]
---@field tally? table<string, number>

---@class rules.Rule
---@field check fun(election: rules.Election, vote: rules.Vote): rules.Verdict
---@field count fun(election: rules.Election, votes: rules.Vote[]): rules.Count

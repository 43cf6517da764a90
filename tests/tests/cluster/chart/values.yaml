# The test's directory, which the containers see as /case.
directory: ""
# What the Deployment runs.
script: exec sleep 3600
# With false, its container is never ready, like a server that dies before it listens.
becomesReady: true
# A Secret that its environment comes from.
secret: ""
# What a hook runs before the release. There is none by default.
hook: ""

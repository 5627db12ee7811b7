"""`fuse`: runs each statement of a function as few kernels as it can.

| Step | Where | When |
|---|---|---|
| Find the source, and check that it is the function's | `decorator`, `source` | At `fuse` |
| Turn each run of arithmetic into a *site* | `syntax/` | At `fuse`, or at import |
| Read a site's values, and write code for their types | `reading`, `variants` | For each new type |
| Turn its terms into expressions and reductions | `lowering` | When the call is traced |

A site only *attempts* its statement, by steps that have no side effect. If it cannot finish, it
returns None, and the statement runs as written in its own frame, where it raises its own errors.
"""

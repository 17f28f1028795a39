name: Bug report
description: A job fails, hangs, gives other results or is too slow under overspill
labels: [bug]
body:
  - type: textarea
    id: problem
    attributes:
      label: What happened?
      description: Give the command that you ran, what you expected, and your framework's version.
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Output of `overspill doctor --json`
      description: >-
        Run it where the job ran: in the same container, environment and batch job.
        It names the programs that are using your cards, so remove any that are private.
      render: json
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: The end of the job's output
      description: Include the error, and every line that starts with `overspill:`.
      render: text
  - type: dropdown
    id: policy
    attributes:
      label: Which is the first of these that makes the problem go away?
      description: Each turns off one more part of overspill, so the answer says where the bug is.
      options:
        - I have not tried them
        - overspill --policy stage
        - overspill --policy spill
        - overspill --policy off
        - Running without overspill
        - None of them

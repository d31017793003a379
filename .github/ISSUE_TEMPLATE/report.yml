name: A result or a fault on your GPU
description: Send what `vkattn report` found. A report in which everything passes helps too.
body:
  - type: markdown
    attributes:
      value: |
        Close programs that use the GPU, and run this. It takes under five minutes.

        ```
        vkattn report
        ```

        With ComfyUI's portable build, that is `python_embeded\Scripts\vkattn.exe report`.

        It writes `vkattn-report.md` in the current folder, and sends nothing. The file holds no
        user name, home folder or serial number. If the computer hangs, the file up to then is what
        we need.
  - type: textarea
    id: report
    attributes:
      label: The report
      description: Drop the file here, or paste its text. If the command does not start, paste what it prints.
    validations:
      required: true
  - type: textarea
    id: fault
    attributes:
      label: What went wrong, if anything
      description: The program and model that you ran, what you expected, and any warning or error in full.

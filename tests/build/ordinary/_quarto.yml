# A book that knows nothing of tdbook. The tests compare our edition with plain Quarto's.
project:
  type: book
  resources: [CNAME]

book:
  title: Ordinary
  chapters:
    - index.qmd
    - part: chapters/part.qmd
      chapters:
        - chapters/options.qmd
        - chapters/quiet.qmd
    - part: Second part
      chapters:
        - chapters/notebook.ipynb
        - chapters/plain.md
    - references.qmd

bibliography: [first.bib, second.bib]
format:
  html: default
  epub: default

site_name: cupyops
site_dir: build/site
strict: true
use_directory_urls: false  # so that the pages open from disk too
exclude_docs: /site/
hooks: [docs/site/pages.py]

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site/docstrings.py]
            heading_level: 3
            line_length: 88
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

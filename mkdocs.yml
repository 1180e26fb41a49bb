site_name: rocal_py
site_dir: build/docs
strict: true
use_directory_urls: false
hooks: [docs/mkdocs_hooks.py]  # chooses the pages, and makes the navigation
watch: [README.md, CHANGELOG.md]
validation: {anchors: warn}
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warnings: false}
            filters: ["!^_", "^__call__$"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

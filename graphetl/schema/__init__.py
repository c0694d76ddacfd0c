"""The schema: the YAML file that describes a job, read into a frozen and resolved `Schema`.

`load` takes a file through three steps:

1. `yaml_reader` turns the text into plain values, and notes the line of every key.
2. `model` and its sections (`tables`, `features`, `sampling`) validate the values, each section by itself.
3. `resolve` checks the sections against each other, and fills in what the file leaves unsaid.

`render` goes the other way: it writes plain values as YAML with comments.
"""

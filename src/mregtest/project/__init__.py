"""The user's project as the controller sees it: config, layout, plugins and stored files."""

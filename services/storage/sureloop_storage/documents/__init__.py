"""Turn a document into the text of its pages, or refuse it. Outside a worker, import only `formats`."""

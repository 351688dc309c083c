"""From text to text: sentences, protected spans, a glossary and a memory around the search."""

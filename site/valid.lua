-- Quarto copies an image's alt text to the div around it, where HTML and EPUB allow none.
function Div(div)
  div.attributes.alt = nil
  return div
end

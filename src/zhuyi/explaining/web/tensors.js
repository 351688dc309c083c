// Reading the tensors at the end of the page: 16-bit integers, with a scale for each matrix.

const decoded = new Map();
let fetched;

// For tensors that came from a server instead.
export function useBlobs(blobs) {
  fetched = blobs;
  decoded.clear();
}

export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

// The rows of one matrix of a tensor, such as one head's keys.
export function matrix({ blob, shape: [, rows, columns], scales }, index = 0) {
  if (!decoded.has(blob)) {
    decoded.set(blob, new Int16Array(bytesOf(fetched?.[blob] ?? document.getElementById(`tensor-${blob}`).textContent).buffer));
  }
  const integers = decoded.get(blob).subarray(index * rows * columns);
  const numbers = new Float32Array(rows * columns).map((_, place) => integers[place] * scales[index]);
  return Array.from({ length: rows }, (_, row) => numbers.subarray(row * columns, (row + 1) * columns));
}

// The script runs before the tensors below it have been read.
export function whenTensorsArrive(action) {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", action);
  else action();
}

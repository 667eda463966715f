// Places the plan's nodes and draws its edges. The layout is made again only when the plan's shape changes.
"use strict";

(() => {
  const WIDTH = 196, HEIGHT = 44, SMALLEST = 0.75;

  function curve(points) {
    const steps = points.slice(1).map(({ x, y }, index) => {
      const from = points[index], middle = (from.y + y) / 2;
      return `C${from.x},${middle} ${x},${middle} ${x},${y}`;
    });
    return `M${points[0].x},${points[0].y}${steps.join("")}m-4,-5l4,5l4,-5`;
  }

  function draw() {
    const canvas = document.getElementById("canvas"), edges = document.getElementById("edges");
    if (!canvas) return;
    const nodes = [...canvas.querySelectorAll(".node")];
    const shape = JSON.stringify(nodes.map((node) => [node.id, node.dataset.needs]));
    if (edges.shape === shape && nodes.every((node) => node.style.left)) return;
    const isFirst = !edges.shape;
    edges.shape = shape;

    // Nodes go by their place in the list, as dagre keeps names in plain objects, where "constructor" is taken.
    const places = new Map(nodes.map((node, place) => [node.dataset.node, `n${place}`]));
    const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 20, ranksep: 26, marginx: 16, marginy: 20 });
    for (const name of places.values()) graph.setNode(name, { width: WIDTH, height: HEIGHT });
    for (const { dataset } of nodes) {
      for (const need of JSON.parse(dataset.needs)) {
        if (places.has(need)) graph.setEdge(places.get(need), places.get(dataset.node), {});
      }
    }
    dagre.layout(graph);

    Object.assign(canvas.style, { width: `${graph.graph().width}px`, height: `${graph.graph().height}px` });
    nodes.forEach((node, place) => {
      const { x, y } = graph.node(`n${place}`);
      Object.assign(node.style, { left: `${x - WIDTH / 2}px`, top: `${y - HEIGHT / 2}px` });
    });
    edges.replaceChildren(...graph.edges().map((edge) => {
      const from = graph.node(edge.v), to = graph.node(edge.w);
      const bends = graph.edge(edge).points.slice(1, -1);
      const ends = [{ x: from.x, y: from.y + HEIGHT / 2 }, { x: to.x, y: to.y - HEIGHT / 2 - 1 }];
      const path = document.createElementNS(edges.namespaceURI, "path");
      path.setAttribute("d", curve([ends[0], ...(bends.length > 1 ? bends : []), ends[1]]));
      return path;
    }));
    canvas.style.zoom = Math.max(Math.min(canvas.parentElement.clientWidth / graph.graph().width, 1), SMALLEST);
    if (isFirst) centre(canvas);
  }

  function centre(canvas) {
    const first = ["[aria-current]", "[data-state=failed]", "[data-state=executing]", "[data-state=added]", ""]
      .map((kind) => canvas.querySelector(`.node${kind}`)).find(Boolean);
    const frame = canvas.parentElement.getBoundingClientRect(), node = first.getBoundingClientRect();
    canvas.parentElement.scrollBy(node.x - frame.x + (node.width - frame.width) / 2, node.y - frame.y - frame.height / 2);
  }

  addEventListener("merged", draw);
  draw();
})();
